# Lifts the work on weights out of a model, lays the weights out, and writes their file.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "weights",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "weights_file.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["weights_file.h"],
    ),
    # At -O2, GCC vectorises no loop whose length is unknown.
    copts = ["-O3"],
    deps = [
        ":weights_file",
        "//ir:dtype",
        "//ir/expr",
        "//ir/graph",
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
