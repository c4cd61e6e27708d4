# Finds faster schedules by measuring them, and keeps them as records.

package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

# All that a build needs of tuning.
cc_library(
    name = "records",
    srcs = [
        "apply_record.cc",
        "records.cc",
    ],
    hdrs = [
        "apply_record.h",
        "records.h",
    ],
    deps = [
        "//compiler/ops:lower",
        "//compiler/tune/space",
        "//ir/graph",
        "//support",
        "//support:descriptor",
        "//support:user_file",
    ],
)

cc_library(
    name = "tune",
    srcs = [
        "contestants.cc",
        "kernel_tuner.cc",
        "search.cc",
        "tune.cc",
        "workloads.cc",
    ],
    hdrs = [
        "contestants.h",
        "kernel_tuner.h",
        "search.h",
        "tune.h",
        "workloads.h",
    ],
    deps = [
        ":records",
        "//compiler/driver",
        "//compiler/graph:plan_model",
        "//compiler/tune/cost:features",
        "//compiler/tune/measure:runner",
        "//executor",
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
    deps = [
        ":tune",
        "//compiler/tune/cost:boosted_trees",
        "//executor:process_pool",
        "//support:testing",
    ],
)
