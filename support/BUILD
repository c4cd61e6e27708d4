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
        "enum_table.h",
        "error.h",
        "fields.h",
        "file.h",
        "format.h",
        "temporary_folder.h",
    ],
    implementation_deps = [":destination"],
)

cc_library(
    name = "destination",
    srcs = ["destination.cc"],
    hdrs = ["destination.h"],
    visibility = ["//visibility:private"],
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
        ":descriptor",
        ":input_files",
        ":interrupt",
        ":output_guard",
        ":support",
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
    implementation_deps = [":input_files"],
    deps = [":support"],
)

cc_library(
    name = "input_files",
    srcs = ["input_files.cc"],
    hdrs = ["input_files.h"],
    implementation_deps = [":output_guard"],
    deps = [":support"],
)

cc_library(
    name = "output_guard",
    srcs = ["output_guard.cc"],
    hdrs = ["output_guard.h"],
    implementation_deps = [":destination"],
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
