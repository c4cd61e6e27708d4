# Predicts how fast a candidate is, before it is compiled.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "features",
    srcs = [
        "block_runs.cc",
        "features.cc",
        "locality.cc",
    ],
    hdrs = [
        "block_runs.h",
        "features.h",
        "locality.h",
    ],
    deps = [
        ":cost_model",
        "//ir/expr",
        "//ir/loops",
    ],
)

cc_library(
    name = "cost_model",
    srcs = [
        "cost_model.cc",
        "plug_in.cc",
    ],
    hdrs = [
        "cost_model.h",
        "plug_in.h",
    ],
    deps = ["//support"],
)

cc_library(
    name = "boosted_trees",
    srcs = ["boosted_trees.cc"],
    hdrs = ["boosted_trees.h"],
    deps = [
        ":cost_model",
        "@deps//:xgboost",
    ],
)

cc_test(
    name = "cost_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    data = [
        "//tools/trees:granary-trees",
    ],
    deps = [
        ":boosted_trees",
        ":cost_model",
        ":features",
        "//compiler/schedule/common",
        "//ir/loops",
        "//support",
        "//support:testing",
        "//tests/support:random_kernel",
    ],
)
