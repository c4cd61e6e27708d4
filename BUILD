exports_files([
    "rules/private/toolchain.bzl",
    ".clang-tidy",
    "packaging/make_release",
    "docs/operators.md",
])

filegroup(
    name = "release_files",
    srcs = glob([
        "packaging/**",
        "rules/**",
    ]),
    visibility = ["//tools:__pkg__"],
)

filegroup(
    name = "python_files",
    srcs = [
        "docs/python.md",
        "pyproject.toml",
        "python/granary/py.typed",
        "//tools/granary/common:version.h",
    ] + glob(["python/**/*.py"]),
    visibility = ["//tests:__subpackages__"],
)

filegroup(
    name = "manual",
    srcs = [
        "CHANGELOG.md",
        "README.md",
    ] + glob(["docs/**"]),
    visibility = ["//tests:__subpackages__"],
)
