# Passes from a graph to a graph. compiler/pipeline runs them.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "passes",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/lower",
        "//ir/expr",
        "//ir/graph",
    ],
)

cc_test(
    name = "passes_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    features = ["precompiled_gtest"],
    deps = [
        ":passes",
        "//compiler/lower",
        "//ir/graph",
        "//support:testing",
        "//tests/support:pass_testing",
        "//tests/support:random_graph",
        "//tools/model_io:compare",
    ],
)
