load(":precompiled.bzl", "precompiled_headers")

precompiled_headers(
    name = "precompiled",
    optional = glob(
        ["precompiled/*.h"],
        exclude = ["precompiled/std.h"],
    ),
    standard = "precompiled/std.h",
    visibility = ["//visibility:public"],
)
