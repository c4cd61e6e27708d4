# `granary serve`, and the way to a store that it holds.

load("//remote/api:proto.bzl", "proto_api")

proto_api(name = "store")

cc_library(
    name = "store_keys",
    hdrs = ["store_keys.h"],
    deps = [
        "//cache",
        "//remote:task_program",
    ],
)

cc_library(
    name = "served_store",
    srcs = ["served_store.cc"],
    hdrs = ["served_store.h"],
    features = ["precompiled_grpc"],
    visibility = ["//tools:__subpackages__"],
    deps = [
        ":store",
        ":store_keys",
        "//cache:local_store",
        "//remote:task_program",
        "//remote:transport",
        "//remote/client:cas",
    ],
)

cc_library(
    name = "activity",
    hdrs = ["activity.h"],
    visibility = [
        "//report:__pkg__",
        "//tools:__subpackages__",
    ],
)

cc_library(
    name = "access",
    srcs = [
        "access.cc",
        "peer.cc",
    ],
    hdrs = [
        "access.h",
        "peer.h",
    ],
    deps = [
        "//remote:address",
        "//support",
        "//support:digest",
        "@deps//:crypto",
    ],
)

cc_library(
    name = "http",
    srcs = ["http.cc"],
    hdrs = ["http.h"],
    # The library is one large header, and serves a few pages a minute.
    copts = ["-O0"],
    local_defines = ["CPPHTTPLIB_OPENSSL_SUPPORT"],
    deps = [
        ":access",
        "//remote:address",
        "//remote:transport",
        "@deps//:ssl",
    ],
)

cc_library(
    name = "server",
    srcs = [
        "action_cache_service.cc",
        "blob_services.cc",
        "call.cc",
        "call.h",
        "client_log.cc",
        "client_log.h",
        "execution_queue.cc",
        "execution_queue.h",
        "execution_service.cc",
        "server.cc",
        "services.h",
        "storage.cc",
        "storage.h",
        "store_service.cc",
    ],
    hdrs = [
        "server.h",
    ],
    features = ["precompiled_grpc"],
    visibility = [
        "//remote/worker:__pkg__",
        "//tools:__subpackages__",
    ],
    deps = [
        ":access",
        ":activity",
        ":http",
        ":store",
        ":store_keys",
        "//cache:build_log",
        "//cache:build_record",
        "//cache:local_store",
        "//executor:process_pool",
        "//remote:address",
        "//remote:protocol",
        "//remote:task_program",
        "//remote:transport",
        "//remote/api:bytestream",
        "//remote/api:operations",
        "//remote/api:remote_execution",
        "//support",
    ],
)

cc_test(
    name = "server_test",
    size = "small",
    srcs = [
        "peer_test.cc",
        "server_test.cc",
    ],
    data = ["//executor:test_task"],
    features = ["precompiled_grpc"],
    deps = [
        ":access",
        ":server",
        "//remote:protocol",
        "//remote/client:cas",
        "//support",
        "//support:testing",
    ],
)

cc_binary(
    name = "lookup_load",
    testonly = True,
    srcs = ["lookup_load.cc"],
    features = ["precompiled_grpc"],
    deps = [
        "//remote:protocol",
        "//remote/client:cas",
        "//support",
    ],
)
