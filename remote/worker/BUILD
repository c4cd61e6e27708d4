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
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//cache",
        "//executor",
        "//remote:action",
        "//remote/api:bots",
        "//remote/client:cas",
        "//remote/client:options",
        "//support",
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
        ":worker",
        "//executor:process_pool",
        "//remote/server",
        "//support:testing",
    ],
)
