# Schedules as data, and their path to loops, for all targets.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "common",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/lower",
        "//compiler/target",
        "//ir:dtype",
        "//ir/expr",
        "//ir/graph",
        "//ir/loops",
        "//ir/tensor",
        "//ir/text",
    ],
)
