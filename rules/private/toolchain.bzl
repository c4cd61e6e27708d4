"""The toolchain of the Bazel rules: a release's programs, and the targets that they compile for."""

TOOLCHAIN_TYPE = Label("//:toolchain_type")

# These lists repeat the rows of compiler/target/target.cc, which Starlark cannot read.
# //compiler/target:target_test fails if they disagree.
X86_LEVELS = ["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "x86-64-v4-vnni"]

ARM_TARGETS = ["aarch64", "aarch64-dotprod"]

CUDA_TARGETS = ["cuda:sm_80", "cuda:sm_90"]

_LevelInfo = provider("The value of //:x86_level.", fields = ["level"])

def _x86_level_flag_impl(ctx):
    # Never "native": a shared cache could then hand AVX-512 code to a machine without it.
    if ctx.build_setting_value not in X86_LEVELS:
        fail("%s must be one of %s" % (ctx.label, ", ".join(X86_LEVELS)))
    return [_LevelInfo(level = ctx.build_setting_value)]

x86_level_flag = rule(
    implementation = _x86_level_flag_impl,
    build_setting = config.string(flag = True),
)

def _granary_toolchain_impl(ctx):
    is_x86 = ctx.attr.cpu == "x86_64"
    return [platform_common.ToolchainInfo(
        granary = ctx.file.granary,
        files = depset([ctx.file.granary] + ctx.files.files),
        # It is no input, or one user's actions would miss another's in Bazel's cache.
        environment = ctx.label.workspace_root + "/environment",
        default_target = ctx.attr._x86_level[_LevelInfo].level if is_x86 else "aarch64",
        targets = X86_LEVELS + CUDA_TARGETS if is_x86 else ARM_TARGETS,
    )]

granary_toolchain = rule(
    implementation = _granary_toolchain_impl,
    attrs = {
        "cpu": attr.string(doc = "The target platform's CPU.", values = ["aarch64", "x86_64"]),
        "files": attr.label_list(doc = "The files that `granary` needs.", allow_files = True),
        "granary": attr.label(allow_single_file = True, mandatory = True),
        "_x86_level": attr.label(default = "//:x86_level"),
    },
)

def define_toolchains(name, libraries):
    """In the repository of a release, defines a toolchain for each CPU that it compiles for.

    Args:
      name: The prefix of the toolchains' names.
      libraries: The shared libraries that `granary` itself needs.
    """
    for cpu in ["aarch64", "x86_64"]:
        granary_toolchain(
            name = "%s_%s" % (name, cpu),
            cpu = cpu,
            files = libraries + ["libexec/granary/granary-task"],
            granary = "bin/granary",
        )
        native.toolchain(
            name = "%s_%s_toolchain" % (name, cpu),
            exec_compatible_with = [Label("//:linux"), Label("//:x86_64")],
            target_compatible_with = [Label("//:linux"), Label("//:" + cpu)],
            toolchain = ":%s_%s" % (name, cpu),
            toolchain_type = TOOLCHAIN_TYPE,
        )
