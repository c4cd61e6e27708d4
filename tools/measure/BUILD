# Times the tuner's candidates. Unlike the task program it is linked dynamically, to load them.
cc_binary(
    name = "granary-measure",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    visibility = [
        "//compiler/tune:__subpackages__",
        "//tools:__pkg__",
    ],
    deps = [
        "//compiler/link:link_io",
        "//compiler/schedule/common",
        "//compiler/tune/measure:comparison",
        "//compiler/weights:weights_file",
        "//executor:task_main",
        "//ir:dtype",
        "//ir/expr",
        "//ir/plan",
        "//runtime:c_interface",
        "//runtime:pool_interface",
        "//support:descriptor",
        "//support:memory_file",
        "//tools/model_io:compare",
        "//tools/model_io:gpu",
        "//tools/model_io:loaded_model",
    ],
)
