load("@deps//:prefix.bzl", "CUDA_PREFIX")

genrule(
    name = "libdevice",
    outs = ["libdevice.bc"],
    cmd = "cp %s/nvvm/libdevice/libdevice.10.bc $@" % CUDA_PREFIX,
)

cc_library(
    name = "codegen",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["*_test.cc"],
    ),
    hdrs = [
        "codegen.h",
        "ptxas.h",
    ],
    copts = ["--embed-dir=$(BINDIR)"],
    textual_hdrs = ["libdevice.bc"],
    visibility = ["//compiler:__subpackages__"],
    deps = [
        "//compiler:kernel_object",
        "//compiler:target",
        "//compiler/llvm:emit",
        "//ir/expr",
        "//ir/loops",
        "//runtime:kernel_abi",
        "//support:memory_file",
        "@deps//:llvm",
    ],
)

cc_test(
    name = "codegen_test",
    size = "medium",
    srcs = ["codegen_test.cc"],
    deps = [
        ":codegen",
        "//compiler/link",
        "//compiler/schedule",
        "//compiler/schedule:random_kernel",
        "//ir/expr",
        "//ir/graph",
        "//ir/loops",
        "//support",
        "//support:testing",
        "//tools/model_io:compare",
        "//tools/model_io:loaded_model",
    ],
)
