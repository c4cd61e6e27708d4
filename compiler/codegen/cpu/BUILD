# Emits a CPU kernel's function, its scratch memory and its parallel loops.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "cpu",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    features = ["precompiled_llvm"],
    deps = [
        "//compiler/codegen/common",
        "//compiler/target",
        "//ir/expr",
        "//ir/loops",
        "//runtime:kernel_abi",
        "@deps//:llvm",
    ],
)
