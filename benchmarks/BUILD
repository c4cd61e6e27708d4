# The programs that benchmarks start. Each benchmark builds those that it needs.

package(default_testonly = True)

cc_binary(
    name = "invent_log",
    srcs = ["programs/invent_log.cc"],
    deps = [
        "//cache:build_log",
        "//support",
    ],
)

cc_binary(
    name = "list_tasks",
    srcs = ["programs/list_tasks.cc"],
    deps = [
        "//cache:build_log",
        "//support",
    ],
)

cc_binary(
    name = "replaying_worker",
    srcs = ["programs/replaying_worker.cc"],
    deps = [
        "//compiler/tune",
        "//remote/worker",
        "//support",
        "//tools/task:build_id",
    ],
)

cc_binary(
    name = "sleeping_worker",
    srcs = ["programs/sleeping_worker.cc"],
    deps = [
        "//cache:build_log",
        "//cache:local_store",
        "//executor",
        "//remote/worker",
        "//support",
        "//tools/task:build_id",
    ],
)

filegroup(
    name = "synthetic_models",
    srcs = [
        "__init__.py",
        "models/__init__.py",
        "models/synthetic.py",
    ],
    visibility = ["//tests/cluster:__pkg__"],
)
