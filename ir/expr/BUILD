cc_library(
    name = "expr",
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
        "//ir/text",
        "//support",
    ],
)

cc_test(
    name = "expr_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    features = ["precompiled_gtest"],
    deps = [
        ":expr",
        "//ir/text:testing",
    ],
)
