# Remembers results by key. Knows no IR.

package(default_visibility = [
    "//scheduler:__pkg__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "cache",
    hdrs = ["cache.h"],
    deps = [
        "//support",
        "//support:digest",
    ],
)
