cc_library(
    name = "text",
    srcs = ["reader.cc"],
    hdrs = [
        "names.h",
        "reader.h",
    ],
    visibility = [
        "//compiler:__subpackages__",
        "//ir:__subpackages__",
    ],
    deps = ["//support"],
)
