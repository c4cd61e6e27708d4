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
        "//compiler/graph:random_graph",
        "//compiler/ops:evaluate",
        "//ir/expr",
        "//ir/graph",
        "//support:testing",
        "//tests/conformance:pipeline",
    ],
)
