package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "schedule",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["*_test.cc"],
    ),
    hdrs = [
        "build_loops.h",
        "rule.h",
        "schedule.h",
        "variant.h",
    ],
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
