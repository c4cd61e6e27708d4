package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "lower",
    srcs = [
        "attention.cc",
        "builder.cc",
        "contraction.cc",
        "elementwise.cc",
        "lower.cc",
        "movement.cc",
        "plain_loops.cc",
        "reduction.cc",
        "sequential.cc",
        "tiles.cc",
    ],
    hdrs = [
        "builder.h",
        "lower.h",
        "plain_loops.h",
    ],
    deps = [
        "//ir/expr",
        "//ir/graph",
        "//ir/loops",
        "//ir/tensor",
        "//ir/text",
    ],
)

cc_library(
    name = "evaluate",
    srcs = [
        "evaluate.cc",
        "evaluate_function.cc",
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
