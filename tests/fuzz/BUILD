# Fuzz targets for all that Granary parses. tests/checks/fuzz_parsers runs them under libFuzzer.

cc_library(
    name = "targets",
    testonly = True,
    srcs = [
        "sanitizer_options.cc",
        "seeds.cc",
        "targets.cc",
    ],
    hdrs = [
        "seeds.h",
        "targets.h",
    ],
    deps = [
        "//cache:build_record",
        "//compiler/link:link_io",
        "//compiler/onnx",
        "//compiler/onnx/file",
        "//compiler/pipeline",
        "//compiler/schedule/space",
        "//compiler/task:request",
        "//compiler/task:run_task",
        "//ir/graph",
        "//ir/loops",
        "//ir/plan",
        "//ir/tensor",
        "//runtime",
        "//support",
        "//tools/granary/common:batch_list",
        "//tools/model_io:npy",
    ],
    alwayslink = True,
)

cc_test(
    name = "fuzz_test",
    size = "small",
    srcs = ["fuzz_test.cc"],
    data = glob(["findings/*/*"]),
    features = ["precompiled_gtest"],
    deps = [
        ":targets",
        "//support",
        "//support:testing",
        "//tests/support:test_model",
    ],
)

cc_binary(
    name = "write_seeds",
    testonly = True,
    srcs = ["write_seeds.cc"],
    deps = [
        ":targets",
        "//support",
    ],
)

cc_library(
    name = "entry",
    testonly = True,
    srcs = ["fuzzer.cc"],
    deps = [":targets"],
    alwayslink = True,
)

# Only with --config=asan.
cc_binary(
    name = "fuzzer",
    testonly = True,
    linkopts = ["-fsanitize=fuzzer"],
    tags = ["manual"],
    deps = [":entry"],
)
