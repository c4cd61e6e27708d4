# What the end-to-end tests build and run.
filegroup(
    name = "examples",
    srcs = [
        "classify.c",
        "cost_model/neighbours.py",
        "norm_dense/model.onnxtxt",
        "tiny_cnn/model.onnxtxt",
    ] + glob([
        "chat/*",
        "embed_sentences/*",
        "extern/**",
        "shards/*",
        "tiny_cnn/test_data_set_0/*",
    ]),
    visibility = ["//tests:__subpackages__"],
)

filegroup(
    name = "monorepo_files",
    srcs = glob(
        ["monorepo/**"],
        exclude = [
            "monorepo/bazel-*/**",
            "monorepo/granary/**",
        ],
    ),
    visibility = ["//tests:__subpackages__"],
)
