package(default_visibility = [
    "//benchmarks:__pkg__",
    "//compiler/tune:__pkg__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

# One static file, so that it can travel to any executor as an action's only input.
cc_binary(
    name = "granary-task",
    srcs = ["main.cc"],
    linkopts = [
        "-static",
        "-s",
    ],
    deps = [
        "//compiler/task:run_task",
        "//executor:task_main",
    ],
)

genrule(
    name = "digest",
    srcs = [":granary-task"],
    outs = ["build_id.inc"],
    cmd = "printf '{{{%s}}, %s}' $$(sha256sum <$< | cut -c1-64 | sed 's/../0x&,/g') $$(wc -c <$<) >$@",
)

cc_library(
    name = "build_id",
    srcs = [
        "build_id.cc",
        "build_id.inc",
    ],
    hdrs = ["build_id.h"],
    deps = ["//cache"],
)
