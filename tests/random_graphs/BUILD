cc_test(
    name = "random_graphs_test",
    size = "medium",
    srcs = ["random_graphs_test.cc"],
    data = ["//tools:tree"],
    deps = [
        "//compiler/driver",
        "//compiler/graph:random_graph",
        "//compiler/ops:evaluate",
        "//executor:process_pool",
        "//ir/graph",
        "//scheduler",
        "//support:testing",
        "//tools/model_io:loaded_model",
    ],
)
