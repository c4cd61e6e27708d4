cc_library(
    name = "graph",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//compiler:__subpackages__",
        "//ir:__subpackages__",
        "//report:__pkg__",
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//ir:dtype",
        "//ir/expr",
        "//support",
        "@deps//:xxhash",
    ],
)

cc_test(
    name = "graph_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    features = ["precompiled_gtest"],
    deps = [
        ":graph",
        "//ir/expr",
        "//ir/text:testing",
        "//support:testing",
    ],
)
