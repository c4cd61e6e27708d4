# The code that ships inside every compiled model. It uses only libc.

load("@deps//:prefix.bzl", "PREFIX")

package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

SOURCES = glob(
    ["*.cc"],
    exclude = ["*_test.cc"],
)

cc_library(
    name = "kernel_abi",
    hdrs = ["kernel_abi.h"],
)

# The link stage copies this into each model's header, with the model's name for MODEL.
cc_library(
    name = "c_interface",
    hdrs = ["c_interface.h"],
)

# What the plan IR and a model's table have in common.
cc_library(
    name = "plan_types",
    hdrs = ["plan_types.h"],
    visibility = [
        "//compiler:__subpackages__",
        "//ir/plan:__pkg__",
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
)

# The features that targets are made of.
cc_library(
    name = "cpu_features",
    hdrs = ["cpu_features.h"],
)

# Detects the host's features. The compiler resolves "native" with it.
cc_library(
    name = "cpu",
    srcs = [
        "cpu.cc",
        "report.cc",
        "report.h",
    ],
    hdrs = ["cpu.h"],
    deps = [
        ":c_interface",
        ":cpu_features",
        ":kernel_abi",
    ],
)

# What the link stage writes and the runtime reads.
cc_library(
    name = "formats",
    hdrs = [
        "entry_points.h",
        "model_table.h",
        "weights_format.h",
    ],
    deps = [
        ":c_interface",
        ":cpu_features",
        ":kernel_abi",
        ":plan_types",
    ],
)

# For programs that run their own loops on a model's thread pool.
cc_library(
    name = "pool_interface",
    hdrs = ["thread_pool.h"],
    deps = [
        ":c_interface",
        ":kernel_abi",
    ],
)

# The programs' default number of jobs is a pool's default number of threads.
cc_library(
    name = "usable_cpus",
    srcs = ["usable_cpus.cc"],
    hdrs = ["usable_cpus.h"],
)

# The runtime as it ships: one object for each architecture, which the link stage embeds.
[
    genrule(
        name = architecture,
        srcs = SOURCES + glob(["*.h"]),
        outs = [architecture + ".o"],
        cmd = " ".join(
            [
                "$(location compile.sh)",
                PREFIX,
                architecture,
                "$@",
            ] + ["$(location %s)" % source for source in SOURCES],
        ),
        tools = ["compile.sh"],
    )
    for architecture in [
        "aarch64",
        "x86_64",
    ]
]

# The same sources for unit tests and linters.
cc_library(
    name = "runtime",
    testonly = True,
    srcs = SOURCES,
    hdrs = glob(["*.h"]),
    visibility = ["//tests/fuzz:__pkg__"],
)

cc_test(
    name = "runtime_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    features = ["precompiled_gtest"],
    deps = [
        ":runtime",
        "@deps//:gtest",
    ],
)
