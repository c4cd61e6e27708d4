"""Granary has no Java, but Bazel's built-in workspace suffix calls these."""

def rules_java_dependencies():
    pass

def rules_java_toolchains():
    pass
