# ONNX's operators in terms of primitives, with one file for each family.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "operators",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/frontend",
        "//compiler/onnx/file",
        "//ir:encoding",
        "//ir/expr",
        "//ir/graph",
        "//support",
    ],
)
