# `granary worker`: a member of a BuildGrid cluster.

cc_library(
    name = "worker",
    srcs = [
        "lease.cc",
        "lease.h",
        "session.cc",
        "session.h",
        "worker.cc",
    ],
    hdrs = ["worker.h"],
    implementation_deps = ["//remote:missing_inputs"],
    visibility = [
        "//benchmarks:__pkg__",
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//executor",
        "//remote:action",
        "//remote:task_program",
        "//remote/api:bots",
        "//remote/client:cas",
        "//remote/client:options",
    ],
)

cc_test(
    name = "lease_test",
    size = "small",
    srcs = [
        "lease.h",
        "lease_test.cc",
    ],
    data = ["//executor:test_task"],
    deps = [
        "//executor",
        "//executor:process_pool",
        "//remote:action",
        "//remote:task_program",
        "//remote/client:cas",
        "//remote/server",
        "//support",
        "//support:testing",
    ],
)
