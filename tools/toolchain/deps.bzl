"""Exposes the packages that tools/bazel installed as the repository @deps."""

_LLVM_COMPONENTS = ["aarch64", "nvptx", "x86", "dtlto", "irreader", "linker", "lto", "option", "passes"]

_OTHER_PREFIXES = ["BAZEL_PREFIX", "CLUSTER_PREFIX", "CUDA_PREFIX", "INSTALL_PREFIX", "ONNX_DATA_PREFIX", "PACKAGES_PREFIX", "TEST_PREFIX", "XGBOOST_PREFIX"]

def _deps_repository_impl(ctx):
    if "GRANARY_BUILD_PREFIX" not in ctx.os.environ:
        fail("run Bazel through tools/bazel, which installs the dependencies")
    prefix = ctx.os.environ["GRANARY_BUILD_PREFIX"]

    llvm = ctx.execute([prefix + "/bin/llvm-config", "--link-static", "--libs"] + _LLVM_COMPONENTS)
    if llvm.return_code != 0:
        fail("llvm-config failed: " + llvm.stderr)
    abseil = [
        "-l" + library.basename.removeprefix("lib").removesuffix(".so")
        for library in ctx.path(prefix + "/lib").readdir()
        if library.basename.startswith("libabsl_") and library.basename.endswith(".so")
    ]

    ctx.file("prefix.bzl", "\n".join([
        "PREFIX = %r" % prefix,
        "ABSEIL_LIBRARIES = %r" % sorted(abseil),
        "LLVM_LIBRARIES = %r" % llvm.stdout.strip().split(" "),
    ] + ["%s = %r" % (name, ctx.os.environ["GRANARY_" + name]) for name in _OTHER_PREFIXES]))
    ctx.symlink(ctx.os.environ["GRANARY_XGBOOST_PREFIX"] + "/include/xgboost/c_api.h", "include/xgboost/c_api.h")
    ctx.symlink(Label("//tools/toolchain:deps.BUILD"), "BUILD")

deps_repository = repository_rule(
    implementation = _deps_repository_impl,
    environ = ["GRANARY_BUILD_PREFIX"] + ["GRANARY_" + name for name in _OTHER_PREFIXES],
)
