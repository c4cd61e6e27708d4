# Generated code against the interpreter, on random kernels and schedules.

cc_test(
    name = "codegen_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//compiler/codegen",
        "//compiler/link",
        "//compiler/schedule/common",
        "//compiler/schedule/cpu",
        "//ir/expr",
        "//ir/graph",
        "//ir/loops",
        "//support",
        "//support:testing",
        "//tests/support:random_kernel",
        "//tools/model_io:compare",
        "//tools/model_io:loaded_model",
    ],
)
