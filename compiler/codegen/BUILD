# The code generation stage's entry point: from loops to a kernel's object.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "codegen",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    features = ["precompiled_llvm"],
    deps = [
        "//compiler/codegen/common",
        "//compiler/codegen/common:kernel_object",
        "//compiler/codegen/cpu",
        "//compiler/codegen/gpu",
        "//compiler/codegen/llvm:emit",
        "//compiler/target",
        "//ir/loops",
        "//support",
        "@deps//:llvm",
    ],
)
