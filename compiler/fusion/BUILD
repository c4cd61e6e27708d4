# Groups a graph's nodes into kernels.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "fusion",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/partition",
        "//compiler/weights",
        "//ir/expr",
        "//ir/graph",
    ],
)

cc_test(
    name = "fusion_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    features = ["precompiled_gtest"],
    deps = [
        ":fusion",
        "//ir/graph",
        "//support:testing",
    ],
)
