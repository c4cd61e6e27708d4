package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "import",
    srcs = [
        "block.cc",
        "broadcasting.cc",
        "builder.cc",
        "control_flow.cc",
        "control_flow.h",
        "dims.cc",
        "dims.h",
        "extern_call.cc",
        "extern_call.h",
        "import.cc",
        "interpolation.cc",
        "interpolation.h",
        "known_values.cc",
        "node_order.cc",
        "node_order.h",
        "node_reader.cc",
        "operators.cc",
        "positions.cc",
        "positions.h",
        "scope.cc",
        "scope.h",
        "sliding.cc",
        "sliding.h",
        "spelling.cc",
        "spelling.h",
        "symbolic.cc",
        "track.cc",
    ] + glob(["operators/*"]),
    hdrs = [
        "block.h",
        "broadcasting.h",
        "builder.h",
        "import.h",
        "known_values.h",
        "node_reader.h",
        "operators.h",
        "symbolic.h",
        "track.h",
    ],
    deps = [
        ":model",
        "//compiler/link:model_name",
        "//compiler/ops:evaluate",
        "//ir/expr",
        "//ir/graph",
        "//support",
        "//support:input_files",
    ],
)

cc_library(
    name = "tensor_file",
    srcs = ["tensor_file.cc"],
    hdrs = ["tensor_file.h"],
    deps = [
        ":model",
        "//ir:dtype",
        "//support",
        "//support:input_files",
    ],
)

# Reads ONNX's file formats. Its headers include none of ONNX's.
cc_library(
    name = "model",
    srcs = [
        "extents.cc",
        "external_data.cc",
        "model.cc",
        "model_text.cc",
        "standard_function.cc",
        "tensor_proto.cc",
        "wire.cc",
        "wire.h",
    ],
    hdrs = [
        "extents.h",
        "external_data.h",
        "model.h",
        "model_text.h",
        "standard_function.h",
        "tensor_proto.h",
    ],
    implementation_deps = [
        "//support:output_guard",
        "@deps//:onnx",
    ],
    visibility = ["//tests/conformance:__pkg__"],
    deps = [
        "//ir:dtype",
        "//ir/expr",
        "//ir/graph",
        "//support",
        "//support:input_files",
        "//support:user_file",
    ],
)

cc_library(
    name = "test_model",
    testonly = True,
    srcs = ["test_model.cc"],
    hdrs = ["test_model.h"],
    implementation_deps = [
        ":model",
        "@deps//:onnx",
    ],
    deps = ["//support"],
)

cc_library(
    name = "testing",
    testonly = True,
    srcs = ["testing.cc"],
    hdrs = ["testing.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":import",
        ":model",
        "//compiler/ops:evaluate",
        "//ir/expr",
        "//support",
        "//support:testing",
    ],
)

cc_test(
    name = "onnx_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":import",
        ":tensor_file",
        ":test_model",
        ":testing",
        "//compiler/ops:evaluate",
        "//ir/expr",
        "//ir/graph",
        "//support",
        "//support:testing",
    ],
)

cc_library(
    name = "input_names",
    srcs = ["input_names.cc"],
    hdrs = ["input_names.h"],
    deps = [
        ":model",
        "//support",
    ],
)
