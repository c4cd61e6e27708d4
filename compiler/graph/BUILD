# From an imported graph to kernels and the plan that calls them.

package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "extents",
    hdrs = ["extents.h"],
    deps = ["//ir/graph"],
)

cc_library(
    name = "faults",
    hdrs = ["faults.h"],
    deps = ["//ir/graph"],
)

PASSES = [
    "flatten_rows",
    "fold_constants",
    "merge_common_subexpressions",
    "narrow_contractions",
    "recognize_attention",
    "recognize_gelu",
    "recognize_norms",
    "remove_dead_code",
    "roundings",
    "simplify_views",
    "sink_transposes",
    "use_winograd",
]

cc_library(
    name = "optimize",
    srcs = [name + ".cc" for name in PASSES] + [
        "optimize.cc",
        "patterns.cc",
        "patterns.h",
        "rewriter.cc",
        "rewriter.h",
        "views.cc",
        "views.h",
        "winograd_noise.cc",
        "winograd_noise.h",
    ],
    hdrs = [name + ".h" for name in PASSES] + ["optimize.h"],
    deps = [
        ":extents",
        ":faults",
        "//compiler:target",
        "//compiler/ops:evaluate",
        "//ir/graph",
    ],
)

cc_library(
    name = "fuse",
    srcs = [
        "fuse.cc",
        "group_kernels.cc",
        "group_kernels.h",
    ],
    hdrs = ["fuse.h"],
    deps = [
        ":extents",
        ":faults",
        "//ir/graph",
    ],
)

cc_library(
    name = "regions",
    srcs = [
        "annotate.cc",
        "back_ends.cc",
        "partition.cc",
        "region_set.cc",
        "split_regions.cc",
    ],
    hdrs = [
        "annotate.h",
        "back_ends.h",
        "partition.h",
        "region_set.h",
        "split_regions.h",
    ],
    deps = [
        "//compiler:target",
        "//ir/graph",
        "//ir/text",
    ],
)

cc_library(
    name = "plan_model",
    srcs = [
        "arena.cc",
        "kernel_work.cc",
        "lift_weights.cc",
        "plan_buffers.cc",
        "plan_buffers.h",
        "plan_calls.cc",
        "plan_calls.h",
        "plan_model.cc",
        "weights_layout.cc",
        "working_memory.cc",
        "working_memory.h",
    ],
    hdrs = [
        "arena.h",
        "kernel_work.h",
        "lift_weights.h",
        "plan_model.h",
        "weights_layout.h",
    ],
    deps = [
        ":extents",
        ":faults",
        ":fuse",
        ":optimize",
        ":regions",
        "//compiler:plan",
        "//compiler:target",
        "//compiler/schedule",
        "//compiler/tune:records",
        "//ir/graph",
    ],
)

cc_library(
    name = "random_graph",
    testonly = True,
    srcs = [
        "random_builder.cc",
        "random_builder.h",
        "random_graph.cc",
    ],
    hdrs = ["random_graph.h"],
    deps = ["//ir/graph"],
)

cc_test(
    name = "graph_test",
    size = "small",
    srcs = glob(["*_test.cc"]) + ["pass_testing.h"],
    deps = [
        ":fuse",
        ":optimize",
        ":plan_model",
        ":random_graph",
        ":regions",
        "//compiler/ops:evaluate",
        "//support:testing",
        "//tools/model_io:compare",
    ],
)
