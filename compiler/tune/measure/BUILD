# The tuner's side of measuring. //tools/measure is the other.

package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "race",
    srcs = ["race.cc"],
    hdrs = ["race.h"],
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
        ":race",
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
