package(default_visibility = [
    "//compiler:__subpackages__",
    "//ir:__subpackages__",
    "//report:__pkg__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "dtype",
    hdrs = [
        "dtype.h",
        "tensor_data.h",
    ],
    deps = ["//support"],
)

cc_library(
    name = "encoding",
    srcs = ["encoding.cc"],
    hdrs = ["encoding.h"],
    deps = [
        ":dtype",
        "//support",
    ],
)
