"""A target that updates a file of tuning records, for all the models below some targets."""

load(":library.bzl", "ModelSourceInfo")
load(":shell.bzl", "quote", "write_script")
load(":toolchain.bzl", "TOOLCHAIN_TYPE")

_ModelsBelowInfo = provider("The granary_library targets that a target needs.", fields = ["targets"])

_EDGES = ["data", "deps", "implementation_deps", "model", "srcs"]

def _models_below_impl(target, ctx):
    below = []
    for edge in _EDGES:
        value = getattr(ctx.rule.attr, edge, [])
        for each in value if type(value) == "list" else [value]:
            if type(each) == "Target" and _ModelsBelowInfo in each:
                below.append(each[_ModelsBelowInfo].targets)
    return [_ModelsBelowInfo(targets = depset([target] if ModelSourceInfo in target else [], transitive = below))]

_models_below = aspect(implementation = _models_below_impl, attr_aspects = _EDGES)

def _granary_tuning_impl(ctx):
    toolchain = ctx.toolchains[TOOLCHAIN_TYPE]
    targets = depset(transitive = [dep[_ModelsBelowInfo].targets for dep in ctx.attr.deps])
    models = [target[ModelSourceInfo] for target in targets.to_list()]
    if not models:
        fail("there is no granary_library below deps")

    manifest = ctx.actions.declare_file(ctx.label.name + ".json")
    to_root = "../" * manifest.short_path.count("/")
    entries = [
        dict(model.entry, output = str(number), path = to_root + model.model.short_path)
        for number, model in enumerate(models)
    ]
    ctx.actions.write(manifest, json.encode({"models": entries, "version": 1}))

    data = [file for model in models for file in model.data]
    ptxas = [model.ptxas for model in models if model.ptxas][:1]
    words = [toolchain.granary.short_path, "tune", "./" + manifest.short_path]
    words += ["--data=./" + file.short_path for file in data]
    words += ["--ptxas=./" + file.short_path for file in ptxas]
    records = "/".join([part for part in [ctx.label.package, ctx.attr.records] if part])
    command = [quote(word) for word in words]
    command.append('--records="${BUILD_WORKSPACE_DIRECTORY:?use bazel run}"/' + quote(records))
    files = [manifest] + [model.model for model in models] + data + ptxas
    return [DefaultInfo(
        executable = write_script(ctx, command),
        runfiles = ctx.runfiles(files, transitive_files = toolchain.files),
    )]

granary_tuning = rule(
    implementation = _granary_tuning_impl,
    doc = "`bazel run` tunes every granary_library below `deps`. Further flags follow `--`.",
    attrs = {
        "deps": attr.label_list(allow_empty = False, aspects = [_models_below], mandatory = True),
        "records": attr.string(doc = "The file to update, from this package's folder.", mandatory = True),
    },
    executable = True,
    toolchains = [TOOLCHAIN_TYPE],
)
