load("@deps//:prefix.bzl", "CLUSTER_PREFIX")
load("//tests/cuda:environment.bzl", "CUDA_ENV")

cc_test(
    name = "tune_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    data = [
        "//examples",
        "//tests/cuda:libcuda.so.1",
    ],
    env = CUDA_ENV | {"PYTHON_FOLDER": CLUSTER_PREFIX + "/bin"},
    deps = [
        "//compiler/graph:random_graph",
        "//compiler/tune:records",
        "//tests/cuda:fixture",
        "//tools/model_io:compare",
    ],
)
