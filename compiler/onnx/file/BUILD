# Decodes ONNX's files into plain data. Its headers include none of ONNX's.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "file",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    implementation_deps = ["@deps//:onnx"],
    deps = [
        "//compiler/frontend",
        "//ir:dtype",
        "//ir:encoding",
        "//ir/graph",
        "//support",
    ],
)
