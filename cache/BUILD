# Remembers results by key. Knows no IR.

package(default_visibility = [
    "//benchmarks:__pkg__",
    "//compiler/driver:__pkg__",
    "//compiler/tune:__pkg__",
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
        "phases.h",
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
    deps = [
        ":build_record",
        ":local_store",
        "//support",
        "@deps//:zstd",
    ],
)

cc_library(
    name = "claims",
    srcs = ["claims.cc"],
    hdrs = ["claims.h"],
    deps = [
        ":cache",
        ":local_store",
        "//support",
    ],
)

cc_library(
    name = "local_store",
    srcs = [
        "database.cc",
        "exclusive_store.cc",
        "local_store.cc",
        "rebuild.cc",
        "rebuild.h",
        "rocksdb_setup.cc",
        "rocksdb_setup.h",
        "salvage.cc",
        "salvage.h",
        "sst_file.cc",
        "sst_file.h",
        "store_folder.cc",
        "tables.cc",
        "tables.h",
    ],
    hdrs = [
        "database.h",
        "exclusive_store.h",
        "local_store.h",
        "row_store.h",
        "store.h",
        "store_folder.h",
    ],
    deps = [
        ":cache",
        "//support",
        "//support:digest",
        "@deps//:rocksdb",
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
        "exclusive_store_test.cc",
        "local_store_test.cc",
        "testing.h",
    ],
    data = [":test_writer"],
    features = ["precompiled_gtest"],
    shard_count = 2,
    deps = [
        ":build_log",
        ":cache",
        ":local_store",
        "//support",
        "//support:testing",
    ],
)
