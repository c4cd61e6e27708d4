package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "request",
    srcs = ["request.cc"],
    hdrs = ["request.h"],
    deps = [
        "//ir/text",
        "//support",
    ],
)

cc_library(
    name = "run_task",
    srcs = ["run_task.cc"],
    hdrs = ["run_task.h"],
    deps = [
        ":request",
        "//compiler/codegen",
        "//compiler/link",
        "//compiler/ops:lower",
        "//compiler/schedule",
        "//compiler/tune/space",
        "//ir/graph",
        "//ir/loops",
        "//ir/tensor",
        "//support",
        "@deps//:llvm",
    ],
)
