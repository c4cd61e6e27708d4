# The default cost model. It is a plug-in, so that no other program has to load XGBoost.
cc_binary(
    name = "granary-trees",
    srcs = ["main.cc"],
    visibility = [
        "//compiler/tune:__subpackages__",
        "//tools:__pkg__",
    ],
    deps = [
        "//compiler/tune/cost:boosted_trees",
        "//compiler/tune/cost:cost_model",
    ],
)
