package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "schedule",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "random_kernel.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["random_kernel.h"],
    ),
    deps = [
        "//compiler:target",
        "//compiler/ops:lower",
        "//ir/expr",
        "//ir/graph",
        "//ir/loops",
        "//ir/tensor",
        "//ir/text",
    ],
)

cc_library(
    name = "random_kernel",
    testonly = True,
    srcs = ["random_kernel.cc"],
    hdrs = ["random_kernel.h"],
    deps = [
        ":schedule",
        "//compiler/graph:optimize",
        "//compiler/graph:random_graph",
        "//compiler/ops:evaluate",
        "//compiler/ops:lower",
        "//ir/expr",
        "//ir/graph",
        "//ir/tensor",
    ],
)

cc_test(
    name = "schedule_test",
    size = "medium",
    srcs = ["schedule_test.cc"],
    deps = [
        ":random_kernel",
        ":schedule",
        "//compiler/graph:random_graph",
        "//compiler/ops:lower",
        "//ir/graph",
        "//ir/loops",
        "//ir/tensor",
        "//support:testing",
        "//tools/model_io:compare",
    ],
)
