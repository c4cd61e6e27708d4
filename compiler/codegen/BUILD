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
        "//ir/loops",
        "//support",
        "//support:testing",
        "//tools/model_io:compare",
        "//tools/model_io:loaded_model",
    ],
)
