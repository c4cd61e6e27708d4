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

# For programs that hold lld.
cc_library(
    name = "unused_back_ends",
    srcs = ["unused_back_ends.cc"],
    alwayslink = True,
)
