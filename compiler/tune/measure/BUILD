# The tuner's side of measuring. //tools/measure is the other.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "comparison",
    srcs = ["comparison.cc"],
    hdrs = ["comparison.h"],
    deps = [
        "//ir:dtype",
        "//support",
        "//support:median",
    ],
)

cc_library(
    name = "runner",
    srcs = [
        "harness.cc",
        "runner.cc",
    ],
    hdrs = [
        "harness.h",
        "runner.h",
    ],
    deps = [
        ":comparison",
        "//compiler/link:link_io",
        "//executor:process_pool",
        "//ir/graph",
    ],
)

cc_test(
    name = "runner_test",
    size = "small",
    srcs = ["runner_test.cc"],
    deps = [
        ":runner",
        "//support",
        "//support:testing",
    ],
)
