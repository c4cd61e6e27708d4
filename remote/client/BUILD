package(default_visibility = ["//remote:__subpackages__"])

cc_library(
    name = "options",
    hdrs = ["options.h"],
    visibility = [
        "//remote:__subpackages__",
        "//tools:__subpackages__",
    ],
)

cc_library(
    name = "url",
    srcs = ["url.cc"],
    hdrs = ["url.h"],
    deps = [
        ":options",
        "//remote:address",
        "//support",
    ],
)

cc_test(
    name = "url_test",
    size = "small",
    srcs = ["url_test.cc"],
    deps = [
        ":url",
        "//support:testing",
    ],
)

cc_library(
    name = "cas",
    srcs = [
        "byte_stream.cc",
        "byte_stream.h",
        "cas.cc",
        "channel.cc",
        "channel.h",
        "concurrently.cc",
        "connection.cc",
        "operations.cc",
    ],
    hdrs = [
        "backoff.h",
        "cas.h",
        "concurrently.h",
        "connection.h",
        "operations.h",
    ],
    deps = [
        ":options",
        ":url",
        "//remote:action",
        "//remote:transport",
        "//remote/api:bytestream",
        "//remote/api:operations",
        "//remote/api:remote_execution",
        "//support",
        "//support:printable",
    ],
)

cc_library(
    name = "client",
    srcs = [
        "client.cc",
        "remote_cache.cc",
        "remote_cache.h",
        "remote_executor.cc",
        "remote_executor.h",
    ],
    hdrs = ["client.h"],
    visibility = [
        "//remote:__subpackages__",
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        ":cas",
        ":options",
        "//cache",
        "//executor",
        "//remote:action",
        "//remote:task_program",
        "//support",
        "//support:interrupt",
    ],
)
