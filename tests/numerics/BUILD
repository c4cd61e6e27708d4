# Compiled code on the values where floats go wrong: long sums, outliers, infinities and 16 bits.

load("//tests/cuda:environment.bzl", "CUDA_ENV")

cc_test(
    name = "numerics_test",
    size = "medium",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    env = CUDA_ENV,
    features = ["precompiled_gtest"],
    deps = [
        "//compiler/lower",
        "//compiler/onnx",
        "//ir/expr",
        "//ir/graph",
        "//support:testing",
        "//tests/support:compile_and_load",
        "//tests/support:random_graph",
        "//tests/support:test_model",
        "//tools/model_io:compare",
    ],
)
