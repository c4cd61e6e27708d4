cc_library(
    name = "codegen",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["*_test.cc"],
    ),
    hdrs = ["codegen.h"],
    visibility = ["//compiler:__subpackages__"],
    deps = [
        "//compiler:kernel_object",
        "//compiler:target",
        "//compiler/llvm:emit",
        "//ir/expr",
        "//ir/loops",
        "//runtime:kernel_abi",
        "@deps//:llvm",
    ],
)
