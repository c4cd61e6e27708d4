package(default_visibility = ["//visibility:public"])

cc_library(
    name = "support",
    srcs = [
        "error.cc",
        "fields.cc",
        "file.cc",
        "format.cc",
        "temporary_folder.cc",
    ],
    hdrs = [
        "bytes.h",
        "error.h",
        "fields.h",
        "file.h",
        "format.h",
        "temporary_folder.h",
    ],
)

# Apart from the rest, because libcrypto cannot go into the statically linked task program.
cc_library(
    name = "digest",
    srcs = ["digest.cc"],
    hdrs = ["digest.h"],
    deps = [
        ":support",
        "@deps//:crypto",
    ],
)

cc_library(
    name = "testing",
    testonly = True,
    hdrs = ["testing.h"],
    deps = [
        ":support",
        "@deps//:gtest",
    ],
)

cc_test(
    name = "support_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":interrupt",
        ":testing",
        ":user_file",
    ],
)

cc_library(
    name = "descriptor",
    hdrs = ["descriptor.h"],
)

cc_library(
    name = "printable",
    srcs = ["printable.cc"],
    hdrs = ["printable.h"],
    deps = [":support"],
)

cc_library(
    name = "timeline",
    hdrs = ["timeline.h"],
)

cc_library(
    name = "units",
    srcs = ["units.cc"],
    hdrs = ["units.h"],
    deps = [":support"],
)

cc_library(
    name = "user_file",
    srcs = ["user_file.cc"],
    hdrs = ["user_file.h"],
    deps = [":support"],
)

cc_library(
    name = "memory_file",
    srcs = ["memory_file.cc"],
    hdrs = ["memory_file.h"],
    deps = [
        ":descriptor",
        ":support",
    ],
)

cc_library(
    name = "child_process",
    srcs = ["child_process.cc"],
    hdrs = ["child_process.h"],
    deps = [
        ":descriptor",
        ":support",
    ],
)

cc_library(
    name = "interrupt",
    srcs = ["interrupt.cc"],
    hdrs = ["interrupt.h"],
)

cc_library(
    name = "median",
    hdrs = ["median.h"],
)
