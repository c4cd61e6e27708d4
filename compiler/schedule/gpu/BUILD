# Schedules for a GPU: which threads compute what, and their path to loops.

package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "gpu",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler:target",
        "//compiler/ops:lower",
        "//compiler/schedule",
        "//ir/expr",
        "//ir/loops",
        "//ir/tensor",
    ],
)

cc_test(
    name = "gpu_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":gpu",
        "//compiler/graph:random_graph",
        "//compiler/schedule:random_kernel",
        "//ir/graph",
        "//ir/loops",
        "//ir/tensor",
        "//support:testing",
        "//tools/model_io:compare",
    ],
)
