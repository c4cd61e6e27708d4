# Emits a GPU kernel's launches, and assembles their PTX.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "gpu",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    features = ["precompiled_llvm"],
    deps = [
        "//compiler/codegen/common",
        "//compiler/codegen/common:kernel_object",
        "//compiler/target",
        "//ir/loops",
        "//support",
        "@deps//:llvm",
    ],
)
