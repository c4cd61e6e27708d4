# Builds a graph with broadcasting, symbolic shapes and control flow. It knows nothing of ONNX.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "frontend",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/lower",
        "//ir:dtype",
        "//ir:encoding",
        "//ir/expr",
        "//ir/graph",
        "//support",
    ],
)
