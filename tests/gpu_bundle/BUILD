# The program in the bundle that tests/checks/gpu_check packs. Its machine may have only glibc.
cc_binary(
    name = "gpu_check",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    linkopts = [
        "-ldl",
        "-static-libgcc",
        "-static-libstdc++",
    ],
    deps = [
        "//ir:dtype",
        "//support",
        "//tools/model_io:compare",
        "//tools/model_io:gpu",
        "//tools/model_io:loaded_model",
    ],
)
