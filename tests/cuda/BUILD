# CUDA models on a fake driver, which checks how it is called and simulates their PTX.

load("@deps//:prefix.bzl", "PREFIX")
load(":environment.bzl", "CUDA_ENV", "CUDA_HEADER")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

genrule(
    name = "cuda_header",
    outs = ["include/cuda.h"],
    cmd = "cp %s $@" % CUDA_HEADER,
)

cc_binary(
    name = "libcuda.so.1",
    srcs = glob(["fake/*"]) + ["include/cuda.h"],
    includes = ["include"],
    linkshared = True,
    deps = ["//support"],
)

cc_library(
    name = "fixture",
    hdrs = ["fixture.h"],
    deps = [
        "//support",
        "//tests/farm:fixture",
        "//tools/model_io:npy",
    ],
)

cc_test(
    name = "cuda_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    data = [
        "device_tensors.c",
        "include/cuda.h",
        ":libcuda.so.1",
        "//tests/end_to_end:externs.c",
    ],
    env = CUDA_ENV | {"TOOLCHAIN": PREFIX},
    features = ["precompiled_gtest"],
    shard_count = 2,
    deps = [
        ":fixture",
        "//tests/support:fixture",
        "//tests/support:random_graph",
        "//tools/model_io:compare",
    ],
)
