load(":clang_tidy.bzl", "precompiled_header")

precompiled_header(
    name = "precompiled",
    src = "precompiled.h",
    tags = ["manual"],
    visibility = ["//visibility:public"],
)
