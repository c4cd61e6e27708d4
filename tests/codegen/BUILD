# Compares generated code with the interpreter, on every CPU target. aarch64 runs under qemu.

load("@deps//:prefix.bzl", "PREFIX", "TEST_PREFIX")

cc_test(
    name = "codegen_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    data = ["run_model.c"],
    env = {
        "QEMU_AARCH64": TEST_PREFIX + "/bin/qemu-execve-aarch64",
        "TOOLCHAIN": PREFIX,
    },
    features = ["precompiled_gtest"],
    shard_count = 2,
    deps = [
        "//compiler/codegen",
        "//compiler/link",
        "//compiler/lower",
        "//compiler/schedule/common",
        "//compiler/schedule/cpu",
        "//compiler/target:host",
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
