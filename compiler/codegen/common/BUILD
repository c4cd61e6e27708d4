# Emits LLVM IR for expressions and statements, on any target.

load("@deps//:prefix.bzl", "CUDA_PREFIX")
load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

genrule(
    name = "libdevice",
    outs = ["libdevice.bc"],
    cmd = "cp %s/nvvm/libdevice/libdevice.10.bc $@" % CUDA_PREFIX,
)

# What the driver needs, without LLVM.
cc_library(
    name = "kernel_object",
    srcs = ["kernel_object.cc"],
    hdrs = ["kernel_object.h"],
    deps = [
        "//ir/expr",
        "//support",
    ],
)

cc_library(
    name = "common",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "kernel_object.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["kernel_object.h"],
    ),
    copts = ["--embed-dir=$(BINDIR)"],
    features = ["precompiled_llvm"],
    textual_hdrs = ["libdevice.bc"],
    deps = [
        "//compiler/target",
        "//ir:dtype",
        "//ir/expr",
        "//ir/loops",
        "//runtime:kernel_abi",
        "//support",
        "@deps//:llvm",
    ],
)
