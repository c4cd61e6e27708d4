# The plain data that passes between the compiler's stages.

package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "target",
    srcs = ["target.cc"],
    hdrs = ["target.h"],
    deps = ["//support"],
)

cc_library(
    name = "plan",
    srcs = ["plan.cc"],
    hdrs = ["plan.h"],
    deps = [
        "//ir:dtype",
        "//ir/expr",
    ],
)

cc_library(
    name = "kernel_object",
    srcs = ["kernel_object.cc"],
    hdrs = ["kernel_object.h"],
    deps = [
        "//ir/expr",
        "//support",
    ],
)
