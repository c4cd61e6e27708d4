# The rules that choose a CPU's schedules.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "cpu",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/lower",
        "//compiler/schedule/common",
        "//compiler/target",
        "//ir:dtype",
        "//ir/expr",
        "//ir/tensor",
    ],
)

cc_test(
    name = "cpu_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    features = ["precompiled_gtest"],
    deps = [
        ":cpu",
        "//compiler/lower",
        "//compiler/schedule/common",
        "//ir/graph",
        "//ir/loops",
        "//ir/tensor",
        "//support:testing",
        "//tests/support:random_graph",
        "//tests/support:random_kernel",
        "//tools/model_io:compare",
    ],
)
