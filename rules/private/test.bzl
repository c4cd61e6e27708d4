"""A compiled model against data sets."""

load(":library.bzl", "CompiledModelInfo")
load(":toolchain.bzl", "TOOLCHAIN_TYPE")

def _quote(word):
    return "'%s'" % word.replace("'", "'\\''")

def _folder(file):
    return ("./" + file.short_path).rpartition("/")[0]

def _granary_test_impl(ctx):
    toolchain = ctx.toolchains[TOOLCHAIN_TYPE]
    model = ctx.attr.model[CompiledModelInfo]
    command = [
        toolchain.granary.short_path,
        "verify",
        "--compiled=" + _folder(model.weights),
        "--name=" + model.name,
        "--tolerance=" + ctx.attr.tolerance,
    ] + sorted({_folder(file): None for file in ctx.files.data})
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(
        script,
        '#!/bin/sh\nexec %s "$@"\n' % " ".join([_quote(word) for word in command]),
        is_executable = True,
    )
    return [DefaultInfo(
        executable = script,
        runfiles = ctx.runfiles(
            [model.shared_library, model.weights] + ctx.files.data,
            transitive_files = toolchain.files,
        ),
    )]

granary_test = rule(
    implementation = _granary_test_impl,
    doc = "Runs a granary_library on data sets, and compares its outputs with theirs.",
    attrs = {
        "data": attr.label_list(
            doc = "Files named input_K and output_K. Those of one folder are one data set.",
            allow_empty = False,
            allow_files = [".npy", ".pb"],
            mandatory = True,
        ),
        "model": attr.label(mandatory = True, providers = [CompiledModelInfo]),
        "tolerance": attr.string(doc = "A fraction of each output's largest value.", default = "1e-4"),
    },
    test = True,
    toolchains = [TOOLCHAIN_TYPE],
)
