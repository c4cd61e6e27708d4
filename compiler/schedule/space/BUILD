# The schedules among which the tuner searches, and the records that name one of them.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "space",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/lower",
        "//compiler/schedule/common",
        "//compiler/schedule/cpu",
        "//compiler/schedule/gpu",
        "//compiler/target",
        "//ir/expr",
        "//ir/graph",
        "//ir/loops",
        "//ir/tensor",
        "//support",
    ],
)

cc_test(
    name = "space_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    features = ["precompiled_gtest"],
    deps = [
        ":space",
        "//support",
        "//support:testing",
    ],
)
