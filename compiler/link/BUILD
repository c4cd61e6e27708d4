package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

# What the driver needs, without LLVM.
cc_library(
    name = "link_io",
    srcs = [
        "link_io.cc",
        "model_name.cc",
        "weights_file.cc",
    ],
    hdrs = [
        "link_io.h",
        "model_name.h",
        "weights_file.h",
    ],
    deps = [
        "//compiler:kernel_object",
        "//compiler:plan",
        "//compiler:target",
        "//ir:dtype",
        "//runtime:formats",
        "//support",
    ],
)
