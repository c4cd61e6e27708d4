# Keeps the output in docs/worked-example.md equal to what its commands print.

DATA = [
    "//:manual",
    "//examples",
    "//tools:tree",
]

sh_test(
    name = "worked_example_test",
    size = "small",
    srcs = ["run_page"],
    data = DATA,
)

sh_binary(
    name = "regenerate",
    testonly = True,
    srcs = ["run_page"],
    args = ["--write"],
    data = DATA,
)
