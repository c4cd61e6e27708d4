# A task's request, and the function that carries one out.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "request",
    srcs = ["request.cc"],
    hdrs = ["request.h"],
    deps = ["//support"],
)

cc_library(
    name = "run_task",
    srcs = ["run_task.cc"],
    hdrs = ["run_task.h"],
    deps = [
        ":request",
        "//compiler/codegen",
        "//compiler/codegen/gpu",
        "//compiler/link",
        "//compiler/lower",
        "//compiler/schedule",
        "//ir/graph",
        "//ir/loops",
        "//ir/tensor",
        "//support",
        "@deps//:llvm",
    ],
)
