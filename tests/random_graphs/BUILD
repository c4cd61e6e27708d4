load("//tests/cuda:environment.bzl", "CUDA_ENV")

cc_test(
    name = "random_graphs_test",
    size = "medium",
    srcs = [
        "elements.cc",
        "elements.h",
        "random_graphs_test.cc",
    ],
    env = CUDA_ENV,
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
