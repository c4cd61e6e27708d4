# What each primitive computes, as tensor expressions, and the interpreter of those definitions.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "lower",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//ir:dtype",
        "//ir/expr",
        "//ir/graph",
        "//ir/loops",
        "//ir/tensor",
    ],
)

cc_test(
    name = "lower_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    features = ["precompiled_gtest"],
    deps = [
        ":lower",
        "//ir/expr",
        "//ir/graph",
        "//ir/tensor",
        "//support:testing",
    ],
)
