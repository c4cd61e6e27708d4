# Runs LLVM's passes and back ends.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "emit",
    srcs = ["emit.cc"],
    hdrs = ["emit.h"],
    features = ["precompiled_llvm"],
    deps = [
        "//compiler/target",
        "@deps//:llvm",
    ],
)

# For programs that hold lld.
cc_library(
    name = "unused_back_ends",
    srcs = ["unused_back_ends.cc"],
    alwayslink = True,
)
