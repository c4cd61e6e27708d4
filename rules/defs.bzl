"""The rules that a BUILD file loads. docs/bazel.md describes them."""

load("//private:library.bzl", _granary_library = "granary_library")
load("//private:test.bzl", _granary_test = "granary_test")
load("//private:tuning.bzl", _granary_tuning = "granary_tuning")

granary_library = _granary_library
granary_test = _granary_test
granary_tuning = _granary_tuning
