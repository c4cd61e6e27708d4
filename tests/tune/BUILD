# Runs `granary tune` from a shell, and builds with the records that it writes.

load("@deps//:prefix.bzl", "CLUSTER_PREFIX")
load("//tests/cuda:environment.bzl", "CUDA_ENV")

cc_test(
    name = "tune_test",
    size = "medium",
    srcs = glob(["*_test.cc"]) + ["fixture.h"],
    data = [
        "//examples",
        "//tests/cuda:libcuda.so.1",
        "//tools:granary.tar",
    ],
    env = CUDA_ENV | {"PYTHON_FOLDER": CLUSTER_PREFIX + "/bin"},
    features = ["precompiled_gtest"],
    shard_count = 2,
    deps = [
        "//compiler/schedule/space",
        "//compiler/target:host",
        "//tests/cuda:fixture",
        "//tests/support:fixture",
        "//tests/support:random_graph",
        "//tools/model_io:compare",
    ],
)
