# Schedules as data, and the code that turns them into loops. All targets use it.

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
        "//compiler/weights:tensor_layout",
        "//ir/expr",
        "//ir/graph",
        "//ir/loops",
        "//ir/tensor",
        "//ir/text",
        "//support",
    ],
)
