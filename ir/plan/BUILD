# The plan IR: the steps that a compiled model takes, and the memory that they use.

package(default_visibility = [
    "//compiler:__subpackages__",
    "//ir:__subpackages__",
    "//report:__pkg__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "plan",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//ir:dtype",
        "//ir/expr",
        "//ir/text",
        "//runtime:plan_types",
        "//support",
    ],
)

cc_test(
    name = "plan_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    features = ["precompiled_gtest"],
    deps = [
        ":plan",
        "//ir/text:testing",
    ],
)
