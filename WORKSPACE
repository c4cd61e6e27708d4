workspace(name = "granary")

load("//tools/toolchain:deps.bzl", "deps_repository")

deps_repository(name = "deps")

register_toolchains("@deps//:toolchain")
