# Turns wanted tasks into results, through a cache and an executor.

cc_library(
    name = "scheduler",
    srcs = ["scheduler.cc"],
    hdrs = ["scheduler.h"],
    visibility = [
        "//compiler/driver:__pkg__",
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//cache",
        "//executor",
        "//support",
        "//support:digest",
    ],
)
