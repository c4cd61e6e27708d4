"""A model as a C library."""

load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")
load(":runfiles.bzl", "write_runfiles_header")
load(":toolchain.bzl", "CUDA_TARGETS", "TOOLCHAIN_TYPE")

CompiledModelInfo = provider(
    "What a program needs in order to open a granary_library while it runs.",
    fields = {
        "extern_code": "The CcInfo of each library that may define an extern function.",
        "extern_symbols": "The names of those functions.",
        "name": "That of its files.",
        "shared_library": "libNAME.so.",
        "weights": "NAME.weights.",
    },
)

ModelSourceInfo = provider(
    "What decides the kernels of a granary_library.",
    fields = {
        "data": "The files of its external data.",
        "entry": "Its entry in a batch's manifest, without the path and the output.",
        "model": "The model's file.",
        "ptxas": "CUDA's assembler, or None.",
    },
)

def _target(ctx):
    toolchain = ctx.toolchains[TOOLCHAIN_TYPE]
    target = ctx.attr.target or toolchain.default_target
    if target not in toolchain.targets:
        fail("target must be one of %s on this platform" % ", ".join(toolchain.targets))
    return target

def _add_flag(arguments, flag, value):
    if "\n" in value:
        fail("%r for %s cannot hold a line break" % (value, flag))
    arguments.add(flag + "=" + value)

def _add_pairs(arguments, flag, pairs):
    for key, value in sorted(pairs.items()):
        _add_flag(arguments, flag, key + "=" + value)

def _compile(ctx, name, outputs):
    toolchain = ctx.toolchains[TOOLCHAIN_TYPE]
    arguments = ctx.actions.args()
    arguments.set_param_file_format("multiline")
    arguments.use_param_file("@%s", use_always = True)
    arguments.add("--name=" + name)
    arguments.add("--output=" + outputs[0].dirname)
    arguments.add("--target=" + _target(ctx))
    arguments.add("--precision=" + ctx.attr.precision)
    _add_pairs(arguments, "--dim", ctx.attr.dims)
    _add_pairs(arguments, "--extern", ctx.attr.externs)
    _add_pairs(arguments, "--state", ctx.attr.state)
    for output in ctx.attr.last_position:
        _add_flag(arguments, "--last-position", output)
    if ctx.attr.embed_weights:
        arguments.add("--embed-weights")

    # A worker runs outside the sandbox, so Granary itself refuses any other external data.
    arguments.add_all(ctx.files.data, format_each = "--data=./%s")

    # ptxas is an input and not a tool, or its models would need workers of their own.
    inputs = [ctx.file.model] + ctx.files.data
    if ctx.attr.target in CUDA_TARGETS:
        if not ctx.file.ptxas:
            fail("the target %s needs ptxas, the label of CUDA's assembler" % ctx.attr.target)
        arguments.add("--ptxas=./" + ctx.file.ptxas.path)
        inputs.append(ctx.file.ptxas)
    if ctx.file.records:
        arguments.add("--records=./" + ctx.file.records.path)
        inputs.append(ctx.file.records)

    # So that no path reads as a flag.
    arguments.add("./" + ctx.file.model.path)
    ctx.actions.run(
        executable = toolchain.granary,
        arguments = ["bazel", "--environment=" + toolchain.environment, arguments],
        tools = toolchain.files,
        inputs = inputs,
        outputs = outputs,
        execution_requirements = {"requires-worker-protocol": "json", "supports-workers": "1"},
        mnemonic = "GranaryCompile",
        progress_message = "Compiling the model %{label}",
        toolchain = TOOLCHAIN_TYPE,
    )

def _cc_info(ctx, headers, archive):
    library = cc_common.create_library_to_link(
        actions = ctx.actions,
        # Two models of one name must clash, or else a program would silently get only the first.
        alwayslink = True,
        pic_static_library = archive,
        static_library = archive,
    )

    # A model on a GPU opens the driver itself.
    for_driver = ["-ldl"] if ctx.attr.target in CUDA_TARGETS else []
    linker_input = cc_common.create_linker_input(
        owner = ctx.label,
        libraries = depset([library]),
        user_link_flags = depset(["-lm", "-pthread"] + for_driver),
    )
    return CcInfo(
        compilation_context = cc_common.create_compilation_context(
            headers = depset(headers + [ctx.file._find_runfile]),
            quote_includes = depset([
                "/".join([part for part in [ctx.bin_dir.path, ctx.label.workspace_root] if part]),
                ctx.file._find_runfile.dirname,
            ]),
        ),
        linking_context = cc_common.create_linking_context(linker_inputs = depset([linker_input])),
    )

def _granary_library_impl(ctx):
    name = ctx.label.name.split("/")[-1]
    header = ctx.actions.declare_file(ctx.label.name + ".h")
    archive, shared_library, weights, manifest = [
        ctx.actions.declare_file(pattern % name, sibling = header)
        for pattern in ["lib%s.a", "lib%s.so", "%s.weights", "%s.json"]
    ]
    _compile(ctx, name, [header, archive, shared_library, weights, manifest])
    headers = [header, write_runfiles_header(ctx, name, weights)]

    # Dependents link only the archive, which retraining leaves as it was unless it embeds these.
    needed_to_run = [] if ctx.attr.embed_weights else [weights]
    extern_code = [dep[CcInfo] for dep in ctx.attr.deps]
    return [
        DefaultInfo(
            files = depset(headers + [archive] + needed_to_run),
            runfiles = ctx.runfiles(needed_to_run).merge_all(
                [dep[DefaultInfo].default_runfiles for dep in ctx.attr.deps],
            ),
        ),
        OutputGroupInfo(manifest = [manifest], shared_library = [shared_library], weights = [weights]),
        CompiledModelInfo(
            extern_code = extern_code,
            extern_symbols = [function.partition(":")[0] for function in ctx.attr.externs.values()],
            name = name,
            shared_library = shared_library,
            weights = weights,
        ),
        ModelSourceInfo(
            data = ctx.files.data,
            entry = {
                "dims": {dim: int(extent) if extent.isdigit() else extent for dim, extent in ctx.attr.dims.items()},
                "extern": ctx.attr.externs,
                "last_position": ctx.attr.last_position,
                "name": name,
                "precision": ctx.attr.precision,
                "state": ctx.attr.state,
                "target": _target(ctx),
            },
            model = ctx.file.model,
            ptxas = ctx.file.ptxas,
        ),
        cc_common.merge_cc_infos(
            direct_cc_infos = [_cc_info(ctx, headers, archive)],
            cc_infos = extern_code,
        ),
    ]

_granary_library = rule(
    implementation = _granary_library_impl,
    attrs = {
        "data": attr.label_list(allow_files = True),
        "deps": attr.label_list(providers = [CcInfo]),
        "dims": attr.string_dict(),
        "embed_weights": attr.bool(),
        "externs": attr.string_dict(),
        "last_position": attr.string_list(),
        "model": attr.label(allow_single_file = True, mandatory = True),
        "precision": attr.string(default = "f32", values = ["f32", "tf32", "f16-weights", "bf16-weights"]),
        "ptxas": attr.label(allow_single_file = True, cfg = "exec"),
        "records": attr.label(allow_single_file = True),
        "state": attr.string_dict(),
        "target": attr.string(),
        "_find_runfile": attr.label(allow_single_file = True, default = ":granary_runfiles.h"),
    },
    provides = [CcInfo],
    toolchains = [TOOLCHAIN_TYPE],
)

def granary_library(name, model, dims = {}, **attributes):
    """Compiles a model, for C and C++ targets to depend on.

    Args:
      name: Also that of its files, and the start of its functions' names.
      model: An .onnx or .onnxtxt file.
      dims: The extents of symbolic dimensions, by name.
      **attributes: `data`, `target`, `embed_weights`, `externs`, `deps`, `ptxas`, `precision`,
        `records`, `state`, `last_position`, and those of every rule.
    """

    # Bazel has no attribute that maps to numbers. A select() must hold strings itself.
    if type(dims) == "dict":
        dims = {dim: str(extent) for dim, extent in dims.items()}
    _granary_library(name = name, model = model, dims = dims, **attributes)
