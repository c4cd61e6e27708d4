load("@rules_granary//:defs.bzl", "granary_library", "granary_test")

package(default_visibility = ["//visibility:public"])

granary_library(
    name = "flowers",
    dims = {"batch": 1},
    model = "flowers.onnxtxt",
)

granary_library(
    name = "birds",
    dims = {"batch": 1},
    model = "birds.onnxtxt",
)

granary_library(
    name = "fish",
    dims = {"batch": 1},
    embed_weights = True,
    model = "fish.onnxtxt",
)

granary_test(
    name = "flowers_test",
    size = "small",
    data = glob(["flowers_data/*"]),
    model = ":flowers",
)
