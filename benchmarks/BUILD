# The programs that benchmarks start. `benchmarks/run` builds them.

package(default_testonly = True)

cc_binary(
    name = "invent_log",
    srcs = ["invent_log.cc"],
    deps = [
        "//cache:build_log",
        "//support",
    ],
)

cc_binary(
    name = "sleeping_worker",
    srcs = ["sleeping_worker.cc"],
    deps = [
        "//executor:process_pool",
        "//remote/worker",
        "//support",
        "//tools/task:build_id",
    ],
)
