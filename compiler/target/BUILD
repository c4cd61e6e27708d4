# The machines that Granary generates code for.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "target",
    srcs = ["target.cc"],
    hdrs = ["target.h"],
    deps = [
        "//runtime:cpu_features",
        "//support",
    ],
)

# Only the programs may look at the host, since a task must not depend on where it runs.
cc_library(
    name = "host",
    srcs = ["host.cc"],
    hdrs = ["host.h"],
    visibility = [
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        ":target",
        "//runtime:cpu",
        "//support",
    ],
)

cc_test(
    name = "target_test",
    size = "small",
    srcs = ["target_test.cc"],
    data = ["//:rules/private/toolchain.bzl"],
    features = ["precompiled_gtest"],
    deps = [
        ":host",
        ":target",
        "//runtime:cpu",
        "//support",
        "//support:testing",
    ],
)
