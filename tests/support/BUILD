# Generators and fixtures that tests in several folders share.

package(
    default_testonly = True,
    default_visibility = ["//visibility:public"],
)

exports_files(["bazel"])

cc_library(
    name = "random_graph",
    srcs = [
        "narrow_graph.cc",
        "random_builder.cc",
        "random_graph.cc",
    ],
    hdrs = [
        "narrow_graph.h",
        "random_builder.h",
        "random_graph.h",
    ],
    deps = [
        "//ir/expr",
        "//ir/graph",
    ],
)

cc_library(
    name = "random_kernel",
    srcs = ["random_kernel.cc"],
    hdrs = ["random_kernel.h"],
    deps = [
        ":random_graph",
        "//compiler/lower",
        "//compiler/pipeline",
        "//compiler/schedule/common",
        "//compiler/weights:tensor_layout",
        "//ir/graph",
        "//ir/tensor",
    ],
)

cc_library(
    name = "gpu_kernel",
    srcs = ["gpu_kernel.cc"],
    hdrs = ["gpu_kernel.h"],
    deps = [
        ":random_graph",
        ":random_kernel",
        "//compiler/schedule/gpu",
        "//ir/graph",
        "//ir/loops",
        "//support:testing",
        "//tools/model_io:compare",
    ],
)

cc_library(
    name = "pass_testing",
    hdrs = ["pass_testing.h"],
    deps = [
        "//ir/graph",
        "//support:testing",
    ],
)

cc_library(
    name = "test_model",
    srcs = ["test_model.cc"],
    hdrs = ["test_model.h"],
    implementation_deps = ["@deps//:onnx"],
    deps = [
        "//compiler/onnx/file",
        "//support",
    ],
)

cc_library(
    name = "compile_and_load",
    srcs = ["compile_and_load.cc"],
    hdrs = ["compile_and_load.h"],
    data = [
        "//tests/cuda:libcuda.so.1",
        "//tools/task:granary-task",
    ],
    deps = [
        "//cache:local_store",
        "//compiler/driver",
        "//compiler/onnx",
        "//compiler/target:host",
        "//executor:process_pool",
        "//scheduler",
        "//support",
        "//tools/granary/common:programs",
        "//tools/model_io:loaded_model",
    ],
)

cc_library(
    name = "fixture",
    srcs = [
        "fixture.cc",
        "models.cc",
    ],
    hdrs = [
        "fixture.h",
        "models.h",
        "tensors.h",
    ],
    data = ["//tools:tree"],
    features = ["precompiled_gtest"],
    deps = [
        ":test_model",
        "//cache:build_log",
        "//ir:dtype",
        "//support",
        "//support:testing",
    ],
)
