package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "lower",
    srcs = [
        "builder.cc",
        "builder.h",
        "contraction.cc",
        "elementwise.cc",
        "lower.cc",
        "movement.cc",
        "reduction.cc",
    ],
    hdrs = ["lower.h"],
    deps = [
        "//ir/expr",
        "//ir/graph",
        "//ir/tensor",
    ],
)

cc_library(
    name = "evaluate",
    srcs = [
        "evaluate.cc",
        "plain_loops.cc",
        "plain_loops.h",
    ],
    hdrs = ["evaluate.h"],
    deps = [
        ":lower",
        "//ir:dtype",
        "//ir/expr",
        "//ir/graph",
        "//ir/loops",
        "//ir/tensor",
    ],
)

cc_test(
    name = "ops_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":evaluate",
        ":lower",
        "//ir/expr",
        "//ir/graph",
        "//ir/tensor",
        "//support:testing",
    ],
)
