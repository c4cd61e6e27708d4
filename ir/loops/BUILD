cc_library(
    name = "loops",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//compiler:__subpackages__",
        "//ir:__subpackages__",
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//ir/expr",
        "//support",
    ],
)

cc_test(
    name = "loops_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    features = ["precompiled_gtest"],
    deps = [
        ":loops",
        "//ir/text:testing",
    ],
)
