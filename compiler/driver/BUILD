cc_library(
    name = "driver",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["*_test.cc"],
    ),
    hdrs = [
        "batch.h",
        "compile.h",
        "host.h",
        "inspect.h",
        "kernel_counts.h",
        "source.h",
    ],
    visibility = [
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//compiler:target",
        "//compiler/graph:optimize",
        "//compiler/graph:plan_model",
        "//compiler/link:link_io",
        "//compiler/onnx:import",
        "//compiler/task:request",
        "//compiler/weights",
        "//ir/expr",
        "//ir/graph",
        "//ir/text",
        "//scheduler",
        "//support",
        "//support:descriptor",
        "//support:digest",
    ],
)
