# Remembers results by key. Knows no IR.

package(default_visibility = [
    "//benchmarks:__pkg__",
    "//compiler/driver:__pkg__",
    "//remote:__subpackages__",
    "//report:__pkg__",
    "//scheduler:__pkg__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "cache",
    hdrs = ["cache.h"],
    deps = [
        "//support",
        "//support:digest",
    ],
)

cc_library(
    name = "build_record",
    srcs = ["build_record.cc"],
    hdrs = [
        "build_record.h",
        "provenance.h",
    ],
    deps = [
        "//support",
        "//support:digest",
    ],
)

cc_library(
    name = "build_log",
    srcs = ["build_log.cc"],
    hdrs = ["build_log.h"],
    implementation_deps = ["//support:output_guard"],
    deps = [
        ":build_record",
        ":local_store",
        "//support",
        "//support:descriptor",
        "@deps//:zstd",
    ],
)

cc_library(
    name = "database",
    srcs = [
        "database.cc",
        "rocksdb_setup.cc",
        "rocksdb_setup.h",
        "salvage.cc",
        "sst_file.cc",
    ],
    hdrs = [
        "database.h",
        "row_store.h",
        "salvage.h",
        "sst_file.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        "//support",
        "@deps//:rocksdb",
    ],
)

cc_library(
    name = "file_lock",
    srcs = ["file_lock.cc"],
    hdrs = ["file_lock.h"],
    visibility = ["//visibility:private"],
    deps = [
        "//support",
        "//support:descriptor",
    ],
)

cc_library(
    name = "local_store",
    srcs = [
        "held_store.cc",
        "local_store.cc",
        "rebuild.cc",
        "rebuild.h",
        "store_folder.cc",
        "store_folder.h",
        "store_socket.cc",
        "tables.cc",
        "tables.h",
        "use_log.cc",
        "use_log.h",
    ],
    hdrs = [
        "held_store.h",
        "local_store.h",
        "store_socket.h",
        "store_stats.h",
    ],
    deps = [
        ":cache",
        ":database",
        ":file_lock",
        "//support",
        "//support:descriptor",
        "//support:digest",
    ],
)

cc_binary(
    name = "test_writer",
    testonly = True,
    srcs = [
        "test_writer.cc",
        "testing.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        ":cache",
        ":local_store",
    ],
)

cc_test(
    name = "cache_test",
    srcs = [
        "build_log_test.cc",
        "held_store_test.cc",
        "local_store_test.cc",
        "testing.h",
    ],
    data = [":test_writer"],
    deps = [
        ":build_log",
        ":cache",
        ":database",
        ":file_lock",
        ":local_store",
        "//support",
        "//support:testing",
    ],
)
