# The entry points of scheduling. schedule_loops.h says how the folders below relate.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "schedule",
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
        "//compiler/schedule/space",
        "//compiler/target",
        "//ir/graph",
        "//ir/loops",
        "//ir/tensor",
    ],
)

cc_test(
    name = "schedule_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    features = ["precompiled_gtest"],
    deps = [
        ":schedule",
        "//compiler/lower",
        "//compiler/schedule/cpu",
        "//compiler/schedule/space",
        "//ir/graph",
        "//ir/loops",
        "//support:testing",
        "//tests/support:random_graph",
        "//tests/support:random_kernel",
        "//tools/model_io:compare",
    ],
)
