"""Describes the pinned GCC and lld to Bazel, or Clang with GCC's libraries."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@bazel_tools//tools/cpp:cc_toolchain_config_lib.bzl", "feature", "flag_group", "flag_set", "tool_path")

def clang_flags(prefix):
    """Shows Clang the headers that the pinned GCC sees. Compiler warnings are GCC's job."""
    return [
        "--target=x86_64-conda-linux-gnu",
        "--sysroot=%s/x86_64-conda-linux-gnu/sysroot" % prefix,
        "--gcc-toolchain=" + prefix,
        "-w",
    ]

def _flags(name, actions, flags, enabled = True):
    return feature(
        name = name,
        enabled = enabled,
        flag_sets = [flag_set(actions = actions, flag_groups = [flag_group(flags = flags)])],
    )

def _cc_config_impl(ctx):
    prefix = ctx.attr.prefix
    tool_prefix = prefix + "/bin/x86_64-conda-linux-gnu-"
    tools = {name: name for name in ["ar", "cpp", "gcov", "ld", "nm", "objdump", "strip"]} | {"gcc": "g++"}
    paths = {name: tool_prefix + tool for name, tool in tools.items()}
    if ctx.attr.uses_clang:
        paths["gcc"] = prefix + "/bin/clang-22"
    links = [ACTION_NAMES.cpp_link_executable, ACTION_NAMES.cpp_link_dynamic_library]
    return cc_common.create_cc_toolchain_config_info(
        ctx = ctx,
        toolchain_identifier = "pinned-gcc",
        compiler = "gcc",
        target_cpu = "k8",
        target_libc = "glibc",
        target_system_name = "local",
        cxx_builtin_include_directories = [prefix],
        tool_paths = [tool_path(name = name, path = path) for name, path in paths.items()],
        features = [
            _flags("granary_compile", [ACTION_NAMES.cpp_compile], [
                "-std=c++23",
                "-O2",
                # Abseil's headers must agree with its libraries, which were built this way.
                "-DNDEBUG",
                # Weights and folded constants must be the same bytes on every host.
                "-ffp-contract=off",
                "-fPIC",
                "-ffunction-sections",
                "-fdata-sections",
                "-Wall",
                "-Wextra",
                "-Werror",
                # Designated initialisers leave out the fields whose defaults they want.
                "-Wno-missing-field-initializers",
                "-isystem",
                prefix + "/include",
            ]),
            _flags("clang", [ACTION_NAMES.cpp_compile] + links, clang_flags(prefix) + [
                "--driver-mode=g++",
                # The libraries' templates must get the names that GCC gave them.
                "-fclang-abi-compat=17",
                "-Wl,-rpath,%s/lib" % prefix,
            ], enabled = ctx.attr.uses_clang),
            _flags("granary_link", links, [
                "-B" + prefix + "/bin",
                "-fuse-ld=lld",
                "-L" + prefix + "/lib",
                "-Wl,--gc-sections",
                "-Wl,--as-needed",
                "-pthread",
            ]),
        ],
    )

cc_config = rule(
    implementation = _cc_config_impl,
    attrs = {
        "prefix": attr.string(mandatory = True),
        "uses_clang": attr.bool(),
    },
    provides = [CcToolchainConfigInfo],
)
