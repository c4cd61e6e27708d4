# What the client, the server and the worker have in common.

package(default_visibility = ["//remote:__subpackages__"])

cc_library(
    name = "task_program",
    srcs = ["task_program.cc"],
    hdrs = ["task_program.h"],
    visibility = [
        "//remote:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//cache",
        "//executor:process_pool",
        "//support",
        "//support:descriptor",
    ],
)

cc_test(
    name = "task_program_test",
    size = "small",
    srcs = ["task_program_test.cc"],
    data = ["//executor:test_task"],
    deps = [
        ":task_program",
        "//support",
        "//support:testing",
    ],
)

cc_library(
    name = "address",
    srcs = ["address.cc"],
    hdrs = ["address.h"],
    visibility = [
        "//remote:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//support",
        "//support:descriptor",
    ],
)

cc_library(
    name = "action",
    srcs = [
        "action.cc",
        "blob.cc",
    ],
    hdrs = [
        "action.h",
        "blob.h",
    ],
    deps = [
        ":task_program",
        "//cache",
        "//remote/api:remote_execution",
        "//support",
        "@deps//:zstd",
    ],
)

cc_library(
    name = "transport",
    srcs = [
        "grpc_log.cc",
        "tls.cc",
    ],
    hdrs = [
        "grpc_log.h",
        "tls.h",
    ],
    deps = [
        "//support",
        "@deps//:crypto",
        "@deps//:grpc",
    ],
)

cc_library(
    name = "missing_inputs",
    srcs = ["missing_inputs.cc"],
    hdrs = ["missing_inputs.h"],
    deps = [":action"],
)
