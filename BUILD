exports_files([
    ".clang-tidy",
    "docs/operators.md",
])

filegroup(
    name = "rules_files",
    srcs = glob(["rules/**"]),
    visibility = ["//tools:__pkg__"],
)
