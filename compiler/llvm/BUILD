package(default_visibility = ["//compiler:__subpackages__"])

cc_library(
    name = "emit",
    srcs = ["emit.cc"],
    hdrs = ["emit.h"],
    deps = [
        "//compiler:target",
        "//support",
        "@deps//:llvm",
    ],
)
