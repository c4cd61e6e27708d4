# Lifts the work on weights out of a model, lays the weights out, and writes their file.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "weights",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "strided.cc",
            "tensor_layout.cc",
            "weights_file.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "strided.h",
            "tensor_layout.h",
            "weights_file.h",
        ],
    ),
    deps = [
        ":tensor_layout",
        ":weights_file",
        "//ir/expr",
        "//ir/graph",
        "//support",
    ],
)

# Schedules and the tuner's measuring program need the layouts, but not the writer.
cc_library(
    name = "tensor_layout",
    srcs = [
        "strided.cc",
        "tensor_layout.cc",
    ],
    hdrs = [
        "strided.h",
        "tensor_layout.h",
    ],
    deps = [
        "//ir:dtype",
        "//ir/expr",
        "//support",
    ],
)

cc_library(
    name = "weights_file",
    srcs = ["weights_file.cc"],
    hdrs = ["weights_file.h"],
    deps = [
        "//runtime:formats",
        "//support",
        "@deps//:xxhash",
    ],
)

cc_test(
    name = "weights_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    features = ["precompiled_gtest"],
    deps = [
        ":tensor_layout",
        ":weights",
        "//ir/expr",
        "//ir/graph",
        "//support",
        "//support:testing",
    ],
)
