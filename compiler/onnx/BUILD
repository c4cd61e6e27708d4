# Imports an ONNX model as a graph.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "onnx",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "testing.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["testing.h"],
    ),
    deps = [
        "//compiler/frontend",
        "//compiler/onnx/file",
        "//compiler/onnx/microsoft",
        "//compiler/onnx/ml",
        "//compiler/onnx/operators",
        "//ir:dtype",
        "//ir/graph",
        "//support",
    ],
)

cc_test(
    name = "onnx_test",
    size = "small",
    srcs = glob(["*_test.cc"]) + [
        "testing.cc",
        "testing.h",
    ],
    features = ["precompiled_gtest"],
    deps = [
        ":onnx",
        "//compiler/frontend",
        "//compiler/lower",
        "//compiler/onnx/file",
        "//compiler/onnx/operators",
        "//ir:encoding",
        "//ir/expr",
        "//ir/graph",
        "//support",
        "//support:testing",
        "//tests/support:test_model",
    ],
)
