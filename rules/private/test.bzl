"""A compiled model against data sets."""

load("@rules_cc//cc:defs.bzl", "cc_common")
load(":library.bzl", "CompiledModelInfo")
load(":toolchain.bzl", "TOOLCHAIN_TYPE")

_CC_TOOLCHAIN_TYPE = Label("@bazel_tools//tools/cpp:toolchain_type")

def _quote(word):
    return "'%s'" % word.replace("'", "'\\''")

def _folder(file):
    return ("./" + file.short_path).rpartition("/")[0]

def _link_externs(ctx, model):
    """Returns a shared library with the model's extern functions, for `granary` to open."""
    if not ctx.toolchains[_CC_TOOLCHAIN_TYPE]:
        fail("testing a model with deps needs a C++ toolchain")
    cc_toolchain = ctx.toolchains[_CC_TOOLCHAIN_TYPE].cc
    library = cc_common.link(
        actions = ctx.actions,
        name = ctx.label.name + "_externs",
        cc_toolchain = cc_toolchain,
        feature_configuration = cc_common.configure_features(
            ctx = ctx,
            cc_toolchain = cc_toolchain,
            requested_features = ctx.features,
            unsupported_features = ctx.disabled_features,
        ),
        linking_contexts = [code.linking_context for code in model.extern_code],
        output_type = "dynamic_library",
        # Nothing in it calls them, so the linker would leave them in their archives.
        user_link_flags = ["-Wl,--undefined=" + symbol for symbol in model.extern_symbols],
    ).library_to_link
    return library.resolved_symlink_dynamic_library or library.dynamic_library

def _prebuilt_shared_libraries(model):
    return [
        library.dynamic_library
        for code in model.extern_code
        for linker_input in code.linking_context.linker_inputs.to_list()
        for library in linker_input.libraries
        if library.dynamic_library and not (library.static_library or library.pic_static_library)
    ]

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
        externs = _link_externs(ctx, model)
        command.append("--library=./" + externs.short_path)
        files += [externs] + _prebuilt_shared_libraries(model)
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(
        script,
        '#!/bin/sh\nexec %s "$@"\n' % " ".join([_quote(word) for word in command]),
        is_executable = True,
    )
    return [DefaultInfo(
        executable = script,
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
    toolchains = [
        TOOLCHAIN_TYPE,
        config_common.toolchain_type(_CC_TOOLCHAIN_TYPE, mandatory = False),
    ],
)
