"""Precompiled headers, since parsing the libraries' headers takes longer than most of our sources.

Every source gets precompiled/std.h. A target or a package that sets `features = ["precompiled_NAME"]`
gets precompiled/NAME.h as well. A source must still include what it uses: `--features=-precompiled`
builds without any.
"""

load(":flags.bzl", "CLANG", "COMPILE_FLAGS")

PrecompiledInfo = provider("The precompiled headers.", fields = ["by_feature", "standard"])

def _precompile(ctx, name, headers):
    precompiled = ctx.actions.declare_file(name + ".pch")
    ctx.actions.run_shell(
        inputs = headers,
        outputs = [precompiled],
        # Read from a pipe, the headers leave no path of this action's sandbox in the result.
        command = 'cat %s | "$@" -' % " ".join([header.path for header in headers]),
        arguments = [CLANG] + COMPILE_FLAGS + [
            "-xc++-header",
            "-fpch-instantiate-templates",
            "-Xclang",
            "-fno-pch-timestamp",
            "-o" + precompiled.path,
        ],
        mnemonic = "Precompile",
        progress_message = "Precompiling %s" % headers[-1].short_path,
    )
    return precompiled

def _precompiled_headers_impl(ctx):
    standard = _precompile(ctx, "std", [ctx.file.standard])
    by_feature = {}
    for header in ctx.files.optional:
        name = header.basename.removesuffix(".h")
        by_feature["precompiled_" + name] = _precompile(ctx, name, [ctx.file.standard, header])
    return [
        DefaultInfo(files = depset([standard] + by_feature.values())),
        PrecompiledInfo(by_feature = by_feature, standard = standard),
    ]

precompiled_headers = rule(
    implementation = _precompiled_headers_impl,
    attrs = {
        "optional": attr.label_list(allow_files = [".h"]),
        "standard": attr.label(allow_single_file = [".h"]),
    },
)
