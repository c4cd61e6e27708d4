# Writes the weights file.

package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "weights",
    srcs = [
        "arithmetic.cc",
        "arithmetic.h",
        "block_reader.cc",
        "block_reader.h",
        "fingerprint.cc",
        "strided.cc",
        "strided.h",
        "write_weights.cc",
    ],
    hdrs = [
        "fingerprint.h",
        "write_weights.h",
    ],
    # At -O2, GCC vectorises no loop whose length is unknown.
    copts = ["-O3"],
    deps = [
        "//compiler/graph:extents",
        "//compiler/graph:plan_model",
        "//compiler/link:link_io",
        "//ir/expr",
        "//ir/graph",
        "//support",
        "//support:digest",
    ],
)

cc_test(
    name = "weights_test",
    size = "small",
    srcs = ["write_weights_test.cc"],
    deps = [
        ":weights",
        "//compiler/graph:optimize",
        "//compiler/graph:random_graph",
        "//compiler/ops:evaluate",
        "//support:testing",
    ],
)
