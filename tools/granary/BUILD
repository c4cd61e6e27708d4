# The `granary` program. It finds its task program only as part of //tools:tree.

exports_files(["version.h"])

cc_library(
    name = "console",
    srcs = ["console.cc"],
    hdrs = ["console.h"],
    deps = [
        "//support",
        "//support:descriptor",
    ],
)

cc_library(
    name = "programs",
    srcs = ["programs.cc"],
    hdrs = ["programs.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//compiler/task:request",
        "//remote:task_program",
        "//support",
        "//support:output_guard",
        "//tools/task:build_id",
    ],
)

cc_library(
    name = "task_runner",
    srcs = ["task_runner.cc"],
    hdrs = ["task_runner.h"],
    deps = [
        ":console",
        ":programs",
        "//cache:build_log",
        "//cache:local_store",
        "//compiler/task:request",
        "//executor:process_pool",
        "//remote/client",
        "//remote/server:served_store",
        "//scheduler",
        "//support",
        "//tools/task:build_id",
    ],
)

cc_library(
    name = "store_commands",
    srcs = [
        "audit_command.cc",
        "cache_command.cc",
        "report_command.cc",
    ],
    hdrs = [
        "audit_command.h",
        "cache_command.h",
        "report_command.h",
    ],
    deps = [
        ":console",
        ":task_runner",
        "//cache:build_log",
        "//cache:local_store",
        "//compiler/driver",
        "//remote/server:served_store",
        "//support",
        "//support:output_guard",
        "//support:printable",
        "//support:units",
        "//tools/report",
        "//tools/task:build_id",
    ],
)

cc_library(
    name = "model_commands",
    srcs = [
        "build_command.cc",
        "check_command.cc",
        "compile_command.cc",
        "data_set.cc",
        "data_set.h",
        "depfile.cc",
        "depfile.h",
        "explain_command.cc",
        "import_options.cc",
        "inspect_command.cc",
        "pkg_config.cc",
        "pkg_config.h",
        "profile.cc",
        "profile.h",
        "run_command.cc",
        "verify_command.cc",
        "weights_command.cc",
    ],
    hdrs = [
        "build_command.h",
        "check_command.h",
        "compile_command.h",
        "explain_command.h",
        "import_options.h",
        "inspect_command.h",
        "model_options.h",
        "run_command.h",
        "verify_command.h",
        "version.h",
        "weights_command.h",
    ],
    deps = [
        ":console",
        ":task_runner",
        "//cache:build_log",
        "//compiler/driver",
        "//compiler/link:link_io",
        "//compiler/onnx:import",
        "//compiler/onnx:input_names",
        "//compiler/onnx:tensor_file",
        "//ir/expr",
        "//ir/graph",
        "//support",
        "//support:median",
        "//support:output_guard",
        "//support:printable",
        "//support:user_file",
        "//tools/model_io:compare",
        "//tools/model_io:loaded_model",
        "//tools/model_io:npy",
        "//tools/report",
        "//tools/task:build_id",
    ],
)

cc_library(
    name = "batch_list",
    srcs = [
        "batch_folder.cc",
        "batch_manifest.cc",
    ],
    hdrs = [
        "batch_list.h",
        "import_options.h",
    ],
    visibility = ["//tests/fuzz:__pkg__"],
    deps = [
        "//compiler:target",
        "//compiler/link:link_io",
        "//compiler/onnx:import",
        "//support",
        "//support:user_file",
    ],
)

cc_library(
    name = "batch_command",
    srcs = ["batch_command.cc"],
    hdrs = ["batch_command.h"],
    deps = [
        ":batch_list",
        ":model_commands",
        "//compiler/driver",
        "//support",
        "//support:output_guard",
    ],
)

cc_library(
    name = "tune_command",
    srcs = [
        "tune_command.cc",
        "tune_workloads.cc",
        "tune_workloads.h",
    ],
    hdrs = ["tune_command.h"],
    deps = [
        ":model_commands",
        "//compiler/tune",
        "//support:output_guard",
    ],
)

cc_library(
    name = "daemon_commands",
    srcs = [
        "daemon.cc",
        "daemon.h",
        "serve_command.cc",
        "worker_command.cc",
    ],
    hdrs = [
        "serve_command.h",
        "worker_command.h",
    ],
    deps = [
        ":console",
        ":programs",
        "//executor:process_pool",
        "//remote/server",
        "//remote/worker",
        "//support",
        "//support:descriptor",
        "//tools/report",
    ],
)

cc_library(
    name = "bazel_command",
    srcs = ["bazel_command.cc"],
    hdrs = ["bazel_command.h"],
    deps = [
        ":task_runner",
        "//support",
        "//support:descriptor",
    ],
)

cc_binary(
    name = "granary",
    srcs = [
        "command_flags.cc",
        "command_flags.h",
        "complete.cc",
        "complete.h",
        "main.cc",
        "remote_headers.cc",
        "remote_headers.h",
        "settings.cc",
        "settings.h",
        "task_flags.cc",
        "task_flags.h",
    ],
    # The loader looks for each symbol in every library in turn, and these hold most of them. Coming
    # before Abseil's ninety nearly halves the time to start.
    linkopts = [
        "-lgrpc",
        "-lprotobuf",
        "-lstdc++",
        "-lonnx",
        "-lc",
        "-lgrpc++",
    ],
    visibility = ["//tools:__pkg__"],
    deps = [
        ":batch_command",
        ":bazel_command",
        ":console",
        ":daemon_commands",
        ":model_commands",
        ":store_commands",
        ":task_runner",
        ":tune_command",
        "//remote:address",
        "//remote/client:options",
        "//runtime:usable_cpus",
        "//support",
        "//support:units",
        "//support:user_file",
        "//tools/task:build_id",
    ],
)

cc_test(
    name = "granary_test",
    size = "small",
    srcs = ["granary_test.cc"],
    data = [
        ":granary",
        "//executor:test_task",
    ],
    deps = [
        ":console",
        ":task_runner",
        "//support:descriptor",
        "//support:testing",
    ],
)
