# Asks //tools/measure, which runs as a process of its own, to time candidates.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "comparison",
    srcs = ["comparison.cc"],
    hdrs = ["comparison.h"],
    deps = [
        "//compiler/weights:tensor_layout",
        "//ir:dtype",
        "//support",
    ],
)

cc_library(
    name = "runner",
    srcs = ["runner.cc"],
    hdrs = ["runner.h"],
    deps = [
        ":comparison",
        "//executor:process_pool",
    ],
)

cc_test(
    name = "runner_test",
    size = "small",
    srcs = ["runner_test.cc"],
    features = ["precompiled_gtest"],
    deps = [
        ":runner",
        "//support",
        "//support:testing",
    ],
)
