# Splits a graph into regions, each for one back end.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "partition",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/target",
        "//compiler/weights",
        "//ir/graph",
        "//ir/text",
    ],
)

cc_test(
    name = "partition_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    features = ["precompiled_gtest"],
    deps = [
        ":partition",
        "//compiler/lower",
        "//tests/support:pass_testing",
        "//tests/support:random_graph",
    ],
)
