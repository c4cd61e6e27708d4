# What the build log says, for people and for programs.

package(default_visibility = [
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "report",
    srcs = [
        "history.cc",
        "html.cc",
        "json.cc",
        "kernel_difference.cc",
        "kernel_difference.h",
        "metrics.cc",
        "summary.cc",
        "tables.cc",
    ],
    hdrs = [
        "history.h",
        "html.h",
        "json.h",
        "metrics.h",
        "summary.h",
        "tables.h",
    ],
    copts = ["--embed-dir=."],
    textual_hdrs = ["page.css"],
    deps = [
        "//cache:build_record",
        "//compiler/schedule/common",
        "//compiler/task:request",
        "//ir/expr",
        "//ir/graph",
        "//remote/server:activity",
        "//support",
        "//support:printable",
        "//support:timeline",
        "//support:units",
    ],
)
