"""Forwards to the native rules, for the packages of Bazel's own that load rules_cc."""

load(":built_in.bzl", _CcInfo = "BuiltInCcInfo", _cc_common = "built_in_cc_common")

# buildifier: disable=native-cc-binary
cc_binary = native.cc_binary

# buildifier: disable=native-cc-library
cc_library = native.cc_library

# buildifier: disable=native-cc-test
cc_test = native.cc_test

# buildifier: disable=native-cc-toolchain
cc_toolchain = native.cc_toolchain

# buildifier: disable=native-cc-toolchain-suite
cc_toolchain_suite = native.cc_toolchain_suite

CcInfo = _CcInfo
cc_common = _cc_common
