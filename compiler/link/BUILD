load("@deps//:prefix.bzl", "PREFIX")

package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "model_name",
    srcs = ["model_name.cc"],
    hdrs = ["model_name.h"],
    deps = ["//support"],
)

# What the driver needs, without LLVM.
cc_library(
    name = "link_io",
    srcs = [
        "dlpack_type.cc",
        "link_io.cc",
        "weights_file.cc",
    ],
    hdrs = [
        "dlpack_type.h",
        "link_io.h",
        "weights_file.h",
    ],
    deps = [
        ":model_name",
        "//compiler:kernel_object",
        "//compiler:plan",
        "//compiler:target",
        "//ir:dtype",
        "//ir/expr",
        "//runtime:c_interface",
        "//runtime:formats",
        "//support",
        "@deps//:xxhash",
    ],
)

cc_library(
    name = "link",
    srcs = [
        "assemble.cc",
        "assemble.h",
        "assemble_gpu.cc",
        "assemble_gpu.h",
        "assembly.h",
        "check_plan.cc",
        "check_plan.h",
        "header.cc",
        "header.h",
        "libraries.cc",
        "link.cc",
        "model_object.cc",
        "model_object.h",
        "register_file.cc",
        "register_file.h",
        "table_image.cc",
        "table_image.h",
        "weights_object.cc",
        "weights_object.h",
    ],
    hdrs = [
        "libraries.h",
        "link.h",
    ],
    deps = [
        ":embedded",
        ":link_io",
        "//compiler:target",
        "//compiler/llvm:emit",
        "//compiler/llvm:unused_back_ends",
        "//ir/expr",
        "//ir/graph",
        "//runtime:formats",
        "//support",
        "//support:descriptor",
        "//support:memory_file",
        "@deps//:llvm",
    ],
)

STUBS = {
    "%s/%s.stub" % (architecture, library): (architecture, library)
    for architecture in [
        "aarch64",
        "x86_64",
    ]
    for library in [
        "libc.so.6",
        "libdl.so.2",
        "libm.so.6",
        "libpthread.so.0",
    ]
}

[
    genrule(
        name = "make_" + stub,
        srcs = ["imports.txt"],
        outs = [stub],
        cmd = "$(location make_stub.sh) %s %s %s $< $@" % (PREFIX, architecture, library),
        tools = ["make_stub.sh"],
        visibility = ["//visibility:private"],
    )
    for stub, (architecture, library) in STUBS.items()
]

cc_library(
    name = "embedded",
    srcs = ["embedded.cc"],
    hdrs = ["embedded.h"],
    copts = [
        "--embed-dir=.",
        "--embed-dir=$(BINDIR)",
    ],
    textual_hdrs = STUBS.keys() + [
        "//runtime:aarch64.o",
        "//runtime:x86_64.o",
    ],
    visibility = ["//visibility:private"],
    deps = [
        "//compiler:target",
        "//runtime:c_interface",
    ],
)

cc_test(
    name = "link_test",
    size = "small",
    srcs = [
        "link_test.cc",
        "steps_test.cc",
        "test_kernels.cc",
        "test_kernels.h",
    ],
    deps = [
        ":link",
        ":link_io",
        "//compiler/llvm:emit",
        "//ir/expr",
        "//support:testing",
        "//tools/model_io:loaded_model",
        "@deps//:llvm",
    ],
)
