# Compares the whole compiler with the interpreter, on seeded random graphs.

load("//tests/cuda:environment.bzl", "CUDA_ENV")

cc_test(
    name = "random_graphs_test",
    size = "medium",
    srcs = [
        "elements.cc",
        "elements.h",
        "layouts_test.cc",
        "random_graphs_test.cc",
    ],
    env = CUDA_ENV,
    features = ["precompiled_gtest"],
    shard_count = 2,
    deps = [
        "//compiler/lower",
        "//ir/expr",
        "//ir/graph",
        "//support",
        "//support:testing",
        "//tests/support:compile_and_load",
        "//tests/support:random_graph",
    ],
)
