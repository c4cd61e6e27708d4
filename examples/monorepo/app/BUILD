load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "classify",
    srcs = ["classify.c"],
    deps = [
        "//models:fish",
        "//models:flowers",
    ],
)
