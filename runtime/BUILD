package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "kernel_abi",
    hdrs = ["kernel_abi.h"],
)

# What the link stage writes and the runtime reads.
cc_library(
    name = "formats",
    hdrs = ["weights_format.h"],
)
