cc_library(
    name = "tensor",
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
        "//ir/loops",
        "//support",
    ],
)

cc_test(
    name = "tensor_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    features = ["precompiled_gtest"],
    deps = [
        ":tensor",
        "//ir/expr",
        "//ir/text:testing",
    ],
)
