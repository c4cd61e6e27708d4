load("@deps//:prefix.bzl", "PREFIX", "TEST_PREFIX")

exports_files([
    "bazel",
    "externs.c",
])

cc_library(
    name = "fixture",
    testonly = True,
    srcs = [
        "fixture.cc",
        "models.cc",
    ],
    hdrs = [
        "fixture.h",
        "models.h",
        "tensors.h",
    ],
    data = ["//tools:tree"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//cache:build_log",
        "//compiler/onnx:test_model",
        "//ir:dtype",
        "//support:testing",
    ],
)

cc_binary(
    name = "libtask_stand_in.so",
    testonly = True,
    srcs = ["task_stand_in.cc"],
    linkshared = True,
)

# Drives the real programs from a shell, as a user does.
cc_test(
    name = "end_to_end_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    data = [
        "changing_shapes.c",
        "externs.c",
        "host_program.c",
        "two_models.c",
        ":libtask_stand_in.so",
        "//examples",
    ],
    env = {
        "QEMU_AARCH64": TEST_PREFIX + "/bin/qemu-execve-aarch64",
        "TOOLCHAIN": PREFIX,
    },
    deps = [
        ":fixture",
        "//cache:build_log",
        "//compiler/driver",
        "//compiler/onnx:import",
        "//compiler/onnx:tensor_file",
        "//compiler/onnx:test_model",
        "//compiler/ops:evaluate",
        "//compiler/task:request",
        "//executor:process_pool",
        "//support:testing",
        "//tools/model_io:compare",
        "//tools/model_io:loaded_model",
        "//tools/model_io:npy",
        "//tools/report",
        "//tools/task:build_id",
    ],
)
