# The schedules among which the tuner looks. The task program needs them too, to follow a record.

package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "space",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler:target",
        "//compiler/schedule",
        "//compiler/schedule/gpu",
        "//ir/loops",
        "//ir/tensor",
        "//support",
    ],
)

cc_test(
    name = "space_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":space",
        "//compiler/graph:random_graph",
        "//compiler/schedule:random_kernel",
        "//support:testing",
        "//tools/model_io:compare",
    ],
)
