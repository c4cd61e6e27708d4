"""Granary has no Java, but Bazel's built-in workspace suffix loads this."""

JDK_BUILD_TEMPLATE = ""
