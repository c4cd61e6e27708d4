# Tensors in and out of compiled models, for the commands that run them and for tests.

package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "compare",
    srcs = ["compare.cc"],
    hdrs = ["compare.h"],
    deps = [
        "//ir:dtype",
        "//ir:encoding",
        "//support",
    ],
)

cc_library(
    name = "gpu",
    srcs = ["gpu.cc"],
    hdrs = [
        "c_library.h",
        "gpu.h",
    ],
    linkopts = ["-ldl"],
    deps = [
        "//compiler/link:link_io",
        "//ir:dtype",
        "//runtime:c_interface",
        "//support",
    ],
)

cc_library(
    name = "loaded_model",
    srcs = ["loaded_model.cc"],
    hdrs = [
        "loaded_model.h",
        "model_library.h",
    ],
    linkopts = ["-ldl"],
    deps = [
        "//compiler/link:link_io",
        "//compiler/link:model_name",
        "//ir:dtype",
        "//runtime:c_interface",
        "//support",
    ],
)

cc_library(
    name = "npy",
    srcs = ["npy.cc"],
    hdrs = ["npy.h"],
    deps = [
        "//ir:dtype",
        "//support",
    ],
)

# //compiler/link:link_test covers loaded_model, which needs a linked model.
cc_test(
    name = "model_io_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    features = ["precompiled_gtest"],
    deps = [
        ":compare",
        ":npy",
        "//support",
        "//support:testing",
    ],
)
