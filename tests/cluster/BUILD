load("@deps//:prefix.bzl", "CLUSTER_PREFIX")

sh_test(
    name = "cluster_test",
    size = "medium",
    srcs = ["run_test"],
    data = glob(["*.py"]) + [
        "//benchmarks:synthetic_models",
        "//examples",
        "//tools:cluster_tool",
        "//tools:tree",
    ],
    env = {"GRANARY_CLUSTER_PREFIX": CLUSTER_PREFIX},
)
