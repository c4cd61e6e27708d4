"""What a test needs to compile for CUDA, and to run the result on the fake driver."""

load("@deps//:prefix.bzl", "CUDA_PREFIX")

CUDA_HEADER = CUDA_PREFIX + "/targets/x86_64-linux/include/cuda.h"

CUDA_ENV = {
    "LD_LIBRARY_PATH": "tests/cuda",
    "PTXAS": CUDA_PREFIX + "/bin/ptxas",
}
