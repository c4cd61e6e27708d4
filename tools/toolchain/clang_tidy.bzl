"""Runs clang-tidy as one action for each C++ source, so that Bazel caches what has not changed.

Headers are checked through the sources that include them.
"""

load("@deps//:prefix.bzl", "PREFIX")
load(":flags.bzl", "COMPILE_FLAGS")
load(":precompiled.bzl", "PrecompiledInfo")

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

def _precompiled_header(ctx):
    precompiled = ctx.attr._precompiled[PrecompiledInfo]
    chosen = [header for name, header in precompiled.by_feature.items() if name in ctx.features]
    return chosen[0] if chosen else precompiled.standard

def _clang_tidy_impl(target, ctx):
    if ctx.rule.kind not in ["cc_binary", "cc_library", "cc_test"]:
        return []
    private = getattr(ctx.rule.attr, "implementation_deps", [])
    contexts = [library[CcInfo].compilation_context for library in [target] + private]
    flags = _preprocessor_flags(ctx, contexts)
    precompiled = _precompiled_header(ctx)
    flags.add("-include-pch", precompiled)
    stamps = []
    for source in ctx.rule.files.srcs:
        if source.extension != "cc" or not source.is_source:
            continue
        stamp = ctx.actions.declare_file("%s.tidy/%s.ok" % (ctx.label.name, source.short_path))
        ctx.actions.run_shell(
            inputs = depset([source, ctx.file._config, precompiled], transitive = [context.headers for context in contexts]),
            outputs = [stamp],
            command = '"${@:2}" >"$1" 2>&1 || { cat "$1"; exit 1; }',
            arguments = [
                stamp.path,
                PREFIX + "/bin/clang-tidy",
                "--quiet",
                "--config-file=" + ctx.file._config.path,
                source.path,
                "--",
                # Warnings are the compiler's job.
                "-w",
            ] + COMPILE_FLAGS + [flags],
            mnemonic = "ClangTidy",
            progress_message = "Linting %s" % source.short_path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = stamps)]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    attrs = {
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_precompiled": attr.label(default = "//tools/toolchain:precompiled", cfg = "exec"),
    },
)
