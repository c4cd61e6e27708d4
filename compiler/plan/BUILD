# Assigns buffers and steps to a model that has been lifted, partitioned and fused.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "plan",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/fusion",
        "//compiler/partition",
        "//compiler/schedule",
        "//compiler/schedule/common",
        "//compiler/schedule/space",
        "//compiler/target",
        "//compiler/weights",
        "//compiler/weights:tensor_layout",
        "//compiler/weights:weights_file",
        "//ir/expr",
        "//ir/graph",
        "//ir/loops",
        "//ir/plan",
        "//support",
        "//support:digest",
    ],
)

cc_test(
    name = "plan_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    features = ["precompiled_gtest"],
    deps = [
        ":plan",
        "//support:testing",
    ],
)
