"""A compiled model against data sets."""

load(":externs.bzl", "CC_TOOLCHAIN", "link_shared_library")
load(":library.bzl", "CompiledModelInfo")
load(":shell.bzl", "quote", "write_script")
load(":toolchain.bzl", "TOOLCHAIN_TYPE")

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
    ] + sorted({_folder(file): None for file in ctx.files.data})
    for flag in ["tolerance", "rtol", "atol"]:
        if getattr(ctx.attr, flag):
            command.append("--%s=%s" % (flag, getattr(ctx.attr, flag)))
    files = [model.shared_library, model.weights] + ctx.files.data
    if model.extern_code:
        libraries = link_shared_library(ctx, model.extern_code, model.extern_symbols)
        command.append("--library=./" + libraries[0].short_path)
        files += libraries
    return [DefaultInfo(
        executable = write_script(ctx, [quote(word) for word in command]),
        runfiles = ctx.runfiles(files, transitive_files = toolchain.files).merge(
            ctx.attr.model[DefaultInfo].default_runfiles,
        ),
    )]

granary_test = rule(
    implementation = _granary_test_impl,
    doc = "Runs a granary_library on data sets, and compares its outputs with theirs.",
    attrs = {
        "atol": attr.string(doc = "As `granary verify --atol`."),
        "data": attr.label_list(
            doc = "Files named input_K and output_K. Those of one folder are one data set.",
            allow_empty = False,
            allow_files = [".npy", ".pb"],
            mandatory = True,
        ),
        "model": attr.label(mandatory = True, providers = [CompiledModelInfo]),
        "rtol": attr.string(doc = "As `granary verify --rtol`."),
        "tolerance": attr.string(doc = "As `granary verify --tolerance`."),
    },
    fragments = ["cpp"],
    test = True,
    toolchains = [TOOLCHAIN_TYPE, CC_TOOLCHAIN],
)
