# What several commands share.

package(default_visibility = [
    "//tests:__subpackages__",
    "//tools/granary:__subpackages__",
])

exports_files(["version.h"])

cc_library(
    name = "programs",
    srcs = ["programs.cc"],
    hdrs = ["programs.h"],
    deps = [
        "//compiler/task:request",
        "//remote:task_program",
        "//support",
        "//tools/task:build_id",
    ],
)

cc_library(
    name = "batch_list",
    srcs = ["batch_list.cc"],
    hdrs = ["batch_list.h"],
    deps = [
        ":import_options",
        "//compiler/link:model_name",
        "//compiler/target",
        "//compiler/target:host",
        "//support",
    ],
)

cc_library(
    name = "import_options",
    srcs = [
        "data_set.cc",
        "import_options.cc",
    ],
    hdrs = [
        "data_set.h",
        "import_options.h",
    ],
    deps = [
        "//compiler/onnx",
        "//compiler/onnx/file",
        "//ir:dtype",
        "//support",
        "//tools/model_io:loaded_model",
        "//tools/model_io:npy",
    ],
)

cc_library(
    name = "common",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "programs.cc",
            "batch_*.cc",
            "import_options.cc",
            "data_set.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "programs.h",
            "batch_*.h",
            "import_options.h",
            "data_set.h",
        ],
    ),
    deps = [
        ":batch_list",
        ":import_options",
        ":programs",
        "//cache:build_log",
        "//cache:build_record",
        "//cache:claims",
        "//cache:local_store",
        "//compiler/driver",
        "//compiler/target:host",
        "//executor:process_pool",
        "//remote:task_program",
        "//remote/client",
        "//remote/server:served_store",
        "//report",
        "//scheduler",
        "//support",
        "//tools/task:build_id",
    ],
)
