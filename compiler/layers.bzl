"""The compiler's folders, in the order in which they may use each other.

A folder may use those before it and none after it, so no two can use each other. The order is also
roughly that in which a model meets them.
"""

_LAYERS = [
    # What several stages share.
    "target",
    "lower",

    # From an ONNX file to a graph.
    "frontend",
    "onnx/file",
    "onnx/operators",
    "onnx/microsoft",
    "onnx/ml",
    "onnx",

    # From a graph to kernels and a plan.
    "passes",
    "weights",
    "partition",
    "fusion",
    "schedule/common",
    "schedule/cpu",
    "schedule/gpu",
    "schedule/space",
    "schedule",
    "plan",
    "pipeline",

    # From a kernel's loops to libraries.
    "codegen/llvm",
    "codegen/common",
    "codegen/cpu",
    "codegen/gpu",
    "codegen",
    "link",

    # What runs the stages.
    "task",
    "driver",
    "tune/cost",
    "tune/measure",
    "tune",
]

def layers_above():
    """Says who may use the calling package.

    Returns:
      A visibility that holds the later layers, and the compiler's users.
    """
    layer = native.package_name().removeprefix("compiler/")
    if layer not in _LAYERS:
        fail("compiler/%s needs a place in compiler/layers.bzl" % layer)
    return ["//compiler/%s:__pkg__" % above for above in _LAYERS[_LAYERS.index(layer) + 1:]] + [
        "//benchmarks:__pkg__",
        "//report:__pkg__",
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ]
