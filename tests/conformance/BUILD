# ONNX's own test cases, through the real pipeline. docs/operators.md explains them.

load("@deps//:prefix.bzl", "ONNX_DATA_PREFIX")
load("//tests/cuda:environment.bzl", "CUDA_ENV")

package(default_testonly = True)

ENV = CUDA_ENV | {
    "ONNX_TEST_DATA": ONNX_DATA_PREFIX + "/share/onnx",
}

cc_library(
    name = "cases",
    srcs = [
        "errata.cc",
        "errata.h",
        "exceptions.cc",
        "node_case.cc",
        "operators_page.cc",
        "shape_inputs.cc",
        "shape_inputs.h",
    ],
    hdrs = [
        "exceptions.h",
        "node_case.h",
        "onnx_data.h",
        "operators_page.h",
    ],
    deps = [
        ":tolerance",
        "//compiler/onnx",
        "//compiler/onnx/file",
        "//compiler/onnx/operators",
        "//ir:dtype",
        "//ir/expr",
        "//support",
    ],
)

cc_library(
    name = "tolerance",
    srcs = ["tolerance.cc"],
    hdrs = ["tolerance.h"],
    deps = [
        "//ir:dtype",
        "//ir/expr",
        "//support",
    ],
)

cc_test(
    name = "node_cases_test",
    size = "medium",
    timeout = "long",
    srcs = ["node_cases_test.cc"],
    data = [
        "exceptions.txt",
        "//:docs/operators.md",
    ],
    env = ENV,
    features = ["precompiled_gtest"],
    shard_count = 3,
    deps = [
        ":cases",
        ":tolerance",
        "//compiler/onnx",
        "//compiler/onnx/file",
        "//support",
        "//support:testing",
        "//tests/support:compile_and_load",
    ],
)

cc_test(
    name = "light_models_test",
    size = "medium",
    timeout = "long",
    srcs = ["light_models_test.cc"],
    env = ENV,
    features = ["precompiled_gtest"],
    shard_count = 2,
    deps = [
        ":cases",
        ":tolerance",
        "//compiler/onnx/file",
        "//ir/expr",
        "//support:testing",
        "//tests/support:compile_and_load",
    ],
)

cc_test(
    name = "tolerance_test",
    size = "small",
    srcs = ["tolerance_test.cc"],
    features = ["precompiled_gtest"],
    deps = [
        ":tolerance",
        "//support:testing",
    ],
)

cc_binary(
    name = "regenerate",
    srcs = ["regenerate.cc"],
    env = ENV,
    deps = [
        ":cases",
        "//support",
    ],
)
