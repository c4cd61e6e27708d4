"""Granary has no Java, but Bazel's built-in workspace suffix calls this."""

def local_java_repository(**_kwargs):
    pass
