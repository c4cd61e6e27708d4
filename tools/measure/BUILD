# Times the tuner's candidates. It is linked dynamically, so that it can load their libraries.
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
        "//compiler/tune/measure:comparison",
        "//compiler/weights:tensor_layout",
        "//compiler/weights:weights_file",
        "//executor:task_main",
        "//ir:dtype",
        "//ir/expr",
        "//ir/plan",
        "//runtime:c_interface",
        "//runtime:pool_interface",
        "//support",
        "//tools/model_io:compare",
        "//tools/model_io:gpu",
        "//tools/model_io:loaded_model",
    ],
)
