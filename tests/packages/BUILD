load("@deps//:prefix.bzl", "CUDA_PREFIX", "PACKAGES_PREFIX", "PREFIX")

# The archive, the wheel and the manual, as their users meet them.
sh_test(
    name = "packages",
    size = "medium",
    srcs = ["run_test"],
    data = glob(["*.py"]) + [
        "//:manual",
        "//:python_files",
        "//examples",
        "//tests/cuda:libcuda.so.1",
        "//tests/release:formats",
        "//tools:release",
    ],
    env = {
        "CUDA_PREFIX": CUDA_PREFIX,
        "PACKAGES_PREFIX": PACKAGES_PREFIX,
        "TOOLCHAIN": PREFIX,
    },
)
