# The list of passes that takes a model from its imported graph to its plan.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "pipeline",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/fusion",
        "//compiler/partition",
        "//compiler/passes",
        "//compiler/plan",
        "//compiler/target",
        "//compiler/weights",
        "//ir/graph",
        "//ir/plan",
        "//ir/text",
        "//support",
    ],
)

cc_test(
    name = "pipeline_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    features = ["precompiled_gtest"],
    shard_count = 2,
    deps = [
        ":pipeline",
        "//compiler/lower",
        "//compiler/plan",
        "//compiler/schedule",
        "//compiler/weights",
        "//compiler/weights:tensor_layout",
        "//ir/expr",
        "//ir/graph",
        "//ir/plan",
        "//support",
        "//support:testing",
        "//tests/support:pass_testing",
        "//tests/support:random_graph",
    ],
)
