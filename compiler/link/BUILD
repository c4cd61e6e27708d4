# Links kernels, a plan and the runtime into a header and two libraries.

load("@deps//:prefix.bzl", "PREFIX")
load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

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
    ],
    hdrs = [
        "dlpack_type.h",
        "link_io.h",
    ],
    deps = [
        "//compiler/codegen/common:kernel_object",
        "//compiler/target",
        "//compiler/weights:weights_file",
        "//ir:dtype",
        "//ir/plan",
        "//runtime:c_interface",
        "//support",
    ],
)

cc_library(
    name = "link",
    srcs = [
        "header.cc",
        "header.h",
        "libraries.cc",
        "link.cc",
        "model_object.cc",
        "model_object.h",
        "register_file.cc",
        "register_file.h",
        "runtime_plan.cc",
        "runtime_plan.h",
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
        ":model_name",
        "//compiler/codegen/common:kernel_object",
        "//compiler/codegen/llvm:emit",
        "//compiler/codegen/llvm:unused_back_ends",
        "//compiler/target",
        "//ir/expr",
        "//ir/graph",
        "//ir/plan",
        "//runtime:formats",
        "//support",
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
        "//compiler/target",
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
    features = ["precompiled_gtest"],
    deps = [
        ":link",
        ":model_name",
        "//compiler/codegen/common:kernel_object",
        "//compiler/codegen/llvm:emit",
        "//compiler/target",
        "//ir/expr",
        "//support",
        "//support:testing",
        "//tools/model_io:loaded_model",
        "@deps//:llvm",
    ],
)
