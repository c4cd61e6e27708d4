# Schedules for a GPU: the rules that bind work to threads, and the loops for each binding.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "gpu",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/lower",
        "//compiler/schedule/common",
        "//compiler/target",
        "//ir/expr",
        "//ir/graph",
        "//ir/loops",
        "//ir/tensor",
    ],
)

cc_test(
    name = "gpu_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    features = ["precompiled_gtest"],
    shard_count = 2,
    deps = [
        ":gpu",
        "//compiler/lower",
        "//ir/graph",
        "//ir/loops",
        "//ir/tensor",
        "//support:testing",
        "//tests/support:gpu_kernel",
        "//tests/support:random_graph",
        "//tests/support:random_kernel",
        "//tools/model_io:compare",
    ],
)
