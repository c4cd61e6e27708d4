load("@deps//:prefix.bzl", "INSTALL_PREFIX", "PREFIX")

# The two programs, laid out as they are installed: `granary` finds `granary-task` from its own real
# path. So these are copies, since a link would lead back out of the tree.
genrule(
    name = "tree",
    srcs = [
        "//tools/granary",
        "//tools/task:granary-task",
    ],
    outs = [
        "bin/granary",
        "libexec/granary/granary-task",
    ],
    cmd = " && ".join([
        "cp $(location //tools/granary) $(location bin/granary)",
        "cp $(location //tools/task:granary-task) $(location libexec/granary/granary-task)",
    ]),
    # Made only when asked for, and never cached: copying again is faster, and fills no disk.
    tags = [
        "manual",
        "no-cache",
    ],
    visibility = ["//tests:__subpackages__"],
)

filegroup(
    name = "cluster_tool",
    srcs = ["cluster"] + glob([
        "local_cluster/*.py",
        "local_cluster/*.yml",
    ]),
    visibility = ["//tests:__subpackages__"],
)

genrule(
    name = "release",
    srcs = [
        "//:rules_files",
        "//tools/granary",
        "//tools/task:granary-task",
    ],
    outs = ["granary.tar"],
    cmd = " ".join([
        "$(location make_release)",
        PREFIX,
        INSTALL_PREFIX + "/bin/patchelf",
        "$(location //tools/granary) $(location //tools/task:granary-task) $@",
    ]),
    tags = [
        "manual",
        "no-cache",
    ],
    tools = ["make_release"],
    visibility = ["//tests:__subpackages__"],
)
