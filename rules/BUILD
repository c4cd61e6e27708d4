load("@rules_cc//cc:defs.bzl", "cc_library")
load("//private:toolchain.bzl", "x86_level_flag")

package(default_visibility = ["//visibility:public"])

toolchain_type(name = "toolchain_type")

# For extern functions. They cannot take the types from a model's header, as it depends on them.
cc_library(
    name = "types",
    hdrs = ["granary_types.h"],
)

# What x86-64 platforms are compiled for: --@rules_granary//:x86_level=x86-64-v4.
x86_level_flag(
    name = "x86_level",
    build_setting_default = "x86-64-v3",
)

# Here, so that the repository of a release need not see @platforms itself.
[
    alias(
        name = value,
        actual = "@platforms//%s:%s" % (setting, value),
    )
    for setting, value in [
        ("cpu", "aarch64"),
        ("cpu", "x86_64"),
        ("os", "linux"),
    ]
]
