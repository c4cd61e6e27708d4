"""Compiles one .proto file with the pinned protoc."""

load("@deps//:prefix.bzl", "PREFIX")

def proto_api(name, imports = [], has_services = True):
    """Makes the library NAME from NAME.proto.

    Args:
      name: The file's stem.
      imports: The stems of all the files in this package that it imports, directly or not.
      has_services: Whether to generate gRPC stubs too.
    """
    stems = [name + ".pb"] + ([name + ".grpc.pb"] if has_services else [])
    flags = ["-I.", "-I%s/include" % PREFIX, "--cpp_out=$(GENDIR)"]
    if has_services:
        flags += ["--plugin=protoc-gen-grpc=%s/bin/grpc_cpp_plugin" % PREFIX, "--grpc_out=$(GENDIR)"]
    native.genrule(
        name = name + "_sources",
        srcs = [stem + ".proto" for stem in [name] + imports],
        outs = [stem + suffix for stem in stems for suffix in [".cc", ".h"]],
        cmd = "%s/bin/protoc %s $(location %s.proto)" % (PREFIX, " ".join(flags), name),
    )
    native.cc_library(
        name = name,
        srcs = [stem + ".cc" for stem in stems],
        hdrs = [stem + ".h" for stem in stems],
        # The time goes into the libraries that this calls, so optimising it only slows the build.
        copts = ["-O1", "-w"],
        features = ["precompiled_grpc"],
        deps = [":" + stem for stem in imports] + ["@deps//:grpc"],
    )
