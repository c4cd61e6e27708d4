"""Runs clang-tidy as one action for each C++ source, so that Bazel caches what has not changed.

Headers are checked through the sources that include them.
"""

load("@deps//:prefix.bzl", "PREFIX")
load(":cc_config.bzl", "clang_flags")

_FLAGS = clang_flags(PREFIX) + [
    "-isystem%s/include" % PREFIX,
    "-std=c++23",
    "-DNDEBUG",
]

def _precompiled_header_impl(ctx):
    precompiled = ctx.actions.declare_file(ctx.label.name + ".pch")
    ctx.actions.run_shell(
        inputs = [ctx.file.src],
        outputs = [precompiled],
        # Read from a pipe, the header leaves no path of this action's sandbox in the result.
        command = '"${@:2}" - <"$1"',
        arguments = [ctx.file.src.path, PREFIX + "/bin/clang-22"] + _FLAGS + [
            "-xc++-header",
            "-fpch-instantiate-templates",
            "-Xclang",
            "-fno-pch-timestamp",
            "-o" + precompiled.path,
        ],
        mnemonic = "ClangPrecompile",
    )
    return [DefaultInfo(files = depset([precompiled]))]

precompiled_header = rule(
    implementation = _precompiled_header_impl,
    attrs = {"src": attr.label(allow_single_file = True)},
)

def _preprocessor_flags(ctx, contexts):
    flags = ctx.actions.args()
    for context in contexts:
        flags.add_all(context.defines, format_each = "-D%s")
        flags.add_all(context.local_defines, format_each = "-D%s")
        flags.add_all(context.quote_includes, format_each = "-iquote%s")
        flags.add_all(context.includes, format_each = "-I%s")
        flags.add_all(context.system_includes, format_each = "-isystem%s")
    for copt in ctx.rule.attr.copts:
        if copt.startswith(("-D", "-I", "--embed-dir")):
            flags.add_all(ctx.tokenize(ctx.expand_make_variables("copts", copt, {})))
    return flags

def _clang_tidy_impl(target, ctx):
    if ctx.rule.kind not in ["cc_binary", "cc_library", "cc_test"]:
        return []
    private = getattr(ctx.rule.attr, "implementation_deps", [])
    contexts = [library[CcInfo].compilation_context for library in [target] + private]
    flags = _preprocessor_flags(ctx, contexts)
    flags.add("-include-pch", ctx.file._precompiled)
    stamps = []
    for source in ctx.rule.files.srcs:
        if source.extension != "cc" or not source.is_source:
            continue
        stamp = ctx.actions.declare_file("%s.tidy/%s.ok" % (ctx.label.name, source.short_path))
        ctx.actions.run_shell(
            inputs = depset([source, ctx.file._config, ctx.file._precompiled], transitive = [context.headers for context in contexts]),
            outputs = [stamp],
            command = '"${@:2}" >"$1" 2>&1 || { cat "$1"; exit 1; }',
            arguments = [
                stamp.path,
                PREFIX + "/bin/clang-tidy",
                "--quiet",
                "--config-file=" + ctx.file._config.path,
                source.path,
                "--",
            ] + _FLAGS + [flags],
            mnemonic = "ClangTidy",
            progress_message = "Linting %s" % source.short_path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = stamps)]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    attrs = {
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_precompiled": attr.label(default = "//tools/toolchain:precompiled", allow_single_file = True),
    },
)
