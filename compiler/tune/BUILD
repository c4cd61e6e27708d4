# Finds faster schedules by measuring them, and keeps them as records.

load("//compiler:layers.bzl", "layers_above")

package(default_visibility = layers_above())

cc_library(
    name = "tune",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//cache",
        "//compiler/driver",
        "//compiler/fusion",
        "//compiler/link:link_io",
        "//compiler/plan",
        "//compiler/schedule",
        "//compiler/schedule/space",
        "//compiler/task:request",
        "//compiler/tune/cost:features",
        "//compiler/tune/measure:comparison",
        "//compiler/tune/measure:runner",
        "//executor",
        "//executor:bundle",
        "//ir/expr",
        "//ir/graph",
        "//ir/loops",
        "//scheduler",
    ],
)

cc_test(
    name = "tune_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    data = [
        "//tools/measure:granary-measure",
        "//tools/task:granary-task",
    ],
    features = ["precompiled_gtest"],
    deps = [
        ":tune",
        "//cache:local_store",
        "//compiler/link:link_io",
        "//compiler/pipeline",
        "//compiler/schedule/space",
        "//compiler/task:request",
        "//compiler/tune/cost:boosted_trees",
        "//compiler/tune/measure:comparison",
        "//executor:process_pool",
        "//ir/graph",
        "//scheduler",
        "//support:testing",
    ],
)
