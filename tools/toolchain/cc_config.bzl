"""Describes the pinned Clang and lld to Bazel."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@bazel_tools//tools/cpp:cc_toolchain_config_lib.bzl", "feature", "flag_group", "flag_set", "tool_path", "with_feature_set")
load("@deps//:prefix.bzl", "PREFIX")
load(":flags.bzl", "CLANG", "COMPILE_FLAGS", "DRIVER_FLAGS", "WARNING_FLAGS")
load(":precompiled.bzl", "PrecompiledInfo")

_COMPILE = [ACTION_NAMES.cpp_compile]
_LINK = [ACTION_NAMES.cpp_link_executable, ACTION_NAMES.cpp_link_dynamic_library]

def _feature(name, actions, flags):
    return feature(name = name, enabled = True, flag_sets = [flag_set(actions = actions, flag_groups = [flag_group(flags = flags)])])

def _use_header(header, **when):
    # Bazel knows when a header is out of date. Without Clang's own check, it suits any -O level.
    flags = ["-include-pch", header.path, "-Xclang", "-fno-validate-pch"]
    return flag_set(actions = _COMPILE, flag_groups = [flag_group(flags = flags)], with_features = [with_feature_set(**when)])

def _precompiled_features(precompiled):
    # A source takes only one precompiled header, so each of the others holds the standard one.
    others = precompiled.by_feature
    flag_sets = [_use_header(precompiled.standard, not_features = others.keys())]
    flag_sets += [_use_header(header, features = [name]) for name, header in others.items()]
    return [feature(name = "precompiled", enabled = True, flag_sets = flag_sets)] + [feature(name = name) for name in others]

def _cc_config_impl(ctx):
    tools = ["ar", "cpp", "gcov", "ld", "nm", "objdump", "strip"]
    paths = {tool: "%s/bin/x86_64-conda-linux-gnu-%s" % (PREFIX, tool) for tool in tools} | {"gcc": CLANG}
    return cc_common.create_cc_toolchain_config_info(
        ctx = ctx,
        toolchain_identifier = "pinned-clang",
        compiler = "clang",
        target_cpu = "k8",
        target_libc = "glibc",
        target_system_name = "local",
        cxx_builtin_include_directories = [PREFIX],
        tool_paths = [tool_path(name = name, path = path) for name, path in paths.items()],
        features = [
            _feature("granary_compile", _COMPILE, COMPILE_FLAGS + WARNING_FLAGS),
            _feature("granary_link", _LINK, DRIVER_FLAGS + [
                "-B" + PREFIX + "/bin",
                "-fuse-ld=lld",
                "-L" + PREFIX + "/lib",
                "-Wl,-rpath,%s/lib" % PREFIX,
                "-Wl,--gc-sections",
                "-Wl,--as-needed",
                "-pthread",
            ]),
        ] + _precompiled_features(ctx.attr._precompiled[PrecompiledInfo]),
    )

cc_config = rule(
    implementation = _cc_config_impl,
    # Bazel builds a toolchain's files in the exec configuration.
    attrs = {"_precompiled": attr.label(default = ":precompiled", cfg = "exec")},
    provides = [CcToolchainConfigInfo],
)
