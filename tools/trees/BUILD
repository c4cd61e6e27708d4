# The default cost model. As a plug-in of its own, it spares every other command loading XGBoost.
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
