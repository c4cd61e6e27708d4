"""Steps that reduce or contract, and the decomposed patterns that the passes match."""

import numpy as np

from .graph import Graph, Value, fixed
from .operands import (
    any_axis,
    any_extent,
    broadcast_shape,
    number,
    operand,
    size_of,
    some_axes,
    with_rank,
    with_shape,
)
from .reference import magnitude, require

# These chains give another result if they are reassociated.
EXTREME_CHAINS = [
    [("Add", 1e8), ("Sub", 1e8)],
    [("Mul", 1e30), ("Mul", 1e30), ("Mul", 1e-30)],
    [("Mul", 1e-30), ("Mul", 1e-30), ("Mul", 1e30), ("Mul", 1e30)],
    [("Mul", np.inf)],
    [("Add", -np.inf)],
    [("Mul", 0.0)],
]


def reduce(graph: Graph, x: Value) -> Value:
    kinds = ["Sum", "Sum", "Max", "Min"]
    if x.is_float:
        kinds += ["Mean", "Prod", "L1", "L2", "SumSquare", "LogSumExp"]
    kind = graph.random.choice(kinds)
    require(kind == "Sum" or x.is_never_empty)
    if kind == "Prod":  # No order of the factors may overflow or underflow.
        require(all(np.abs(np.log(m[m > 0])).sum() < 80 for m in map(magnitude, x.arrays)))
    axes = [graph.weight(some_axes(graph, x.rank))] if graph.chance(0.9) else []
    rounds = kind not in ("Max", "Min")
    return graph.add(f"Reduce{kind}", x, *axes, rounds=rounds, keepdims=graph.random.randint(0, 1))


def rank_elements(graph: Graph, x: Value) -> Value:
    axis = any_axis(graph, x)
    require(x.is_exact and x.is_never_empty)
    first, second = (graph.random.randint(0, 1) for _ in range(2))
    if graph.chance(0.5):
        op = graph.random.choice(["ArgMax", "ArgMin"])
        return graph.add(op, x, axis=axis, keepdims=first, select_last_index=second)
    count = graph.weight([graph.random.randint(1, min(x.shape[axis]))])
    return graph.add_many("TopK", [x, count], 2, axis=axis, largest=first)[second]


def cumulate(graph: Graph, x: Value) -> Value:
    flags = {flag: graph.random.randint(0, 1) for flag in ("exclusive", "reverse")}
    return graph.add_many(
        "CumSum", [x, graph.weight(any_axis(graph, x))], 1, rounds=True, captures=(), **flags
    )[0]


def softmax(graph: Graph, x: Value) -> Value:
    op = graph.random.choice(["Softmax", "Softmax", "LogSoftmax"])
    return graph.add(op, x, rounds=True, axis=any_axis(graph, x))


def layer_norm(graph: Graph, x: Value) -> Value:
    require(x.is_float)
    axis = any_axis(graph, x) % x.rank
    if graph.chance(0.5):
        affine = [with_shape(graph, x.dtype, x.shape[axis:]) for _ in range(2)]
        return graph.add("LayerNormalization", x, *affine, rounds=True, axis=axis, epsilon=0.125)
    require(x.is_never_empty)
    axes = graph.weight(range(axis, x.rank))
    if graph.chance(0.7):  # Otherwise it is an RMS norm.
        x = graph.add("Sub", x, graph.add("ReduceMean", x, axes, rounds=True), rounds=True)
    variance = graph.add("ReduceMean", graph.add("Mul", x, x, rounds=True), axes, rounds=True)
    safe = graph.add("Add", variance, number(graph, x, 0.125), rounds=True)
    return graph.add("Div", x, graph.add("Sqrt", safe, rounds=True), rounds=True)


def batch_norm(graph: Graph, x: Value) -> Value:
    require(x.rank > 1 and x.is_float)
    channels = [size_of(x.shape[1])]
    terms = [graph.random_weight(x.dtype, channels) for _ in range(3)]
    variance = graph.weight(np.abs(graph.draw(x.dtype, channels)) + 0.5, x.dtype)
    return graph.add("BatchNormalization", x, *terms, variance, rounds=True)


def matmul(graph: Graph, x: Value) -> Value:
    require(x.rank > 0)
    batch = broadcast_shape(graph, x.shape[:-2]) if graph.chance(0.4) else []
    if graph.chance(0.1):
        return graph.add("MatMul", x, with_shape(graph, x.dtype, x.shape[-1:]), rounds=True)
    if x.rank > 1 and graph.chance(0.25):
        left = with_shape(graph, x.dtype, [*batch, any_extent(graph), x.shape[-2]])
        return graph.add("MatMul", left, x, rounds=True)
    right = with_shape(graph, x.dtype, [*batch, x.shape[-1], any_extent(graph)])
    return graph.add("MatMul", x, right, rounds=True)


def gemm(graph: Graph, x: Value) -> Value:
    require(x.rank == 2)
    flip_a, flip_b = (graph.random.randint(0, 1) for _ in range(2))
    columns = any_extent(graph)
    right = with_shape(graph, x.dtype, [x.shape[1 - flip_a], columns][:: -1 if flip_b else 1])
    bias = with_shape(graph, x.dtype, [columns])
    alpha, beta = graph.random.choices([1.0, 1.0, 0.5, -2.0], k=2)
    return graph.add(
        "Gemm", x, right, bias, rounds=True, transA=flip_a, transB=flip_b, alpha=alpha, beta=beta
    )


def attention(graph: Graph, x: Value) -> Value:
    require(x.rank > 1 and x.is_float)
    length = any_extent(graph)
    keys = with_shape(graph, x.dtype, [*x.shape[:-2], x.shape[-1], length])
    values = with_shape(graph, x.dtype, [*x.shape[:-2], length, any_extent(graph)])
    scores = graph.add("MatMul", x, keys, rounds=True)
    scores = graph.add("Div", scores, number(graph, x, 4), rounds=True)
    if graph.chance(0.7):
        scores = graph.add("Add", scores, operand(graph, scores), rounds=True)
    return graph.add("MatMul", graph.add("Softmax", scores, rounds=True), values, rounds=True)


def window(graph: Graph, x: Value) -> Value:
    require(x.is_float)
    x = with_rank(graph, x, graph.random.choice([3, 4, 4, 4, 5]))
    require(all(min(extent) > 0 for extent in x.shape[1:]))
    op = graph.random.choice(["Conv", "Conv", "Conv", "ConvTranspose", "MaxPool", "AveragePool"])
    spatial = x.rank - 2
    kernel = graph.random.choices([1, 2, 3], k=spatial)
    dilations = graph.random.choices([1, 1, 1, 2] if "Conv" in op else [1], k=spatial)
    pads = [graph.random.randrange(size) for size in kernel * 2]
    for axis, extent in enumerate(x.shape[2:]):  # ONNX leaves a window that never fits undefined.
        span = (kernel[axis] - 1) * dilations[axis] + 1
        require(min(extent) + pads[axis] + pads[axis + spatial] >= span)
    inputs = [x]
    options = {}
    if "Conv" in op:
        channels = size_of(x.shape[1])
        groups = graph.random.choice([1, 1, *(n for n in (2, 3, channels) if channels % n == 0)])
        each = graph.random.choice(graph.scale.sizes if groups == 1 else [1, 1, 2, 3])
        filters = [groups * each, channels // groups] if op == "Conv" else [channels, each]
        inputs.append(with_shape(graph, x.dtype, list(map(fixed, filters + kernel))))
        # ONNX does not say whether padding is multiplied.
        require(np.isfinite(inputs[1].elements).all())
        inputs += [graph.random_weight(x.dtype, [groups * each])] * graph.random.randint(0, 1)
        options["group"] = groups
    elif op == "AveragePool" and len(set(pads)) == 1:  # ONNX Runtime counts the wrong axis's pads.
        options["count_include_pad"] = graph.random.randint(0, 1)
    strides = graph.random.choices([1, 1, 2], k=spatial)
    return graph.add_many(
        op,
        inputs,
        1,
        rounds=op != "MaxPool",
        captures=(),
        kernel_shape=kernel,
        strides=strides,
        dilations=dilations,
        pads=pads,
        **options,
    )[0]


def conv3x3(graph: Graph, x: Value) -> Value:
    """Adds an ungrouped convolution, which Winograd's algorithm takes if the image is large."""
    require(x.rank == 4 and x.is_float and all(min(extent) > 2 for extent in x.shape[1:]))
    channels = size_of(x.shape[1])
    inputs = [graph.random_weight(x.dtype, [channels, channels, 3, 3])]
    inputs += [graph.random_weight(x.dtype, [channels])] * graph.random.randint(0, 1)
    return graph.add("Conv", x, *inputs, rounds=True, pads=[graph.random.choice([0, 1, 1])] * 4)


def constant_chain(graph: Graph, x: Value) -> Value:
    """Adds a product, then arithmetic with constants that a pass might fold into its weights."""
    require(x.is_float and x.rank > 0)
    if x.rank == 4 and graph.chance(0.5):
        y = conv3x3(graph, x)
        channels = [size_of(y.shape[1]), 1, 1]
    else:
        channels = [graph.random.choice(graph.scale.sizes)]
        weight = graph.random_weight(x.dtype, [size_of(x.shape[-1]), *channels])
        y = graph.add("MatMul", x, weight, rounds=True)
    chain: list[tuple[str, float | None]] = []
    for _ in range(graph.random.randint(2, 3)):
        ordinary = [(graph.random.choice(["Add", "Sub", "Mul"]), None)]
        chain += graph.random.choice(EXTREME_CHAINS) if graph.chance(0.3) else ordinary
    for op, extreme in chain:
        elements = graph.draw(x.dtype, channels if graph.chance(0.7) else [])
        if extreme is not None:
            elements.flat[0] = extreme
        y = graph.add(op, y, graph.weight(elements, x.dtype, is_literal=False), rounds=True)
    return y


STEPS = [reduce, matmul, window, window] * 3 + [softmax, layer_norm, attention] * 2
STEPS += [rank_elements, cumulate, batch_norm, gemm, conv3x3, constant_chain, constant_chain]
# These steps sum along an axis, so they follow an input with a long one.
LONG_STEPS = [reduce, reduce, softmax, layer_norm, layer_norm, matmul, cumulate]
