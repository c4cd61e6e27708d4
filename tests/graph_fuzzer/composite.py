"""Steps for operators that the importer expands into many primitives."""

import numpy as np

from .graph import Graph, Value
from .operands import any_axis, any_extent, is_short, size_of, with_rank, with_shape
from .reference import require


def einsum(graph: Graph, x: Value) -> Value:
    require(x.rank > 0 and x.is_never_empty)
    left = "abcde"[: x.rank]
    extents = dict(zip(left, x.shape, strict=True)) | {"z": any_extent(graph)}
    require(min(extents["z"]) > 0)
    right = graph.random.sample(list(extents), graph.random.randint(1, 2))
    letters = sorted({*left, *right})
    result = graph.random.sample(letters, graph.random.randint(0, len(letters)))
    other = with_shape(graph, x.dtype, [extents[letter] for letter in right])
    equation = f"{left},{''.join(right)}->{''.join(result)}"
    return graph.add("Einsum", x, other, rounds=True, equation=equation)


def resize(graph: Graph, x: Value) -> Value:
    require(x.is_float and x.is_never_empty)
    x = with_rank(graph, x, 4)
    scales = graph.weight([1, 1, *graph.random.choices([1, 2, 4], k=2)], np.float32)
    mode = graph.random.choice(["nearest", "linear"])
    return graph.add(
        "Resize",
        x,
        graph.weight([], np.float32),
        scales,
        rounds=mode == "linear",
        mode=mode,
        coordinate_transformation_mode=graph.random.choice(["half_pixel", "asymmetric"]),
    )


def per_channel(graph: Graph, x: Value) -> Value:
    require(x.is_never_empty and is_short(x))
    x = with_rank(graph, x, max(x.rank, 3))
    op = graph.random.choice(["GlobalAveragePool", "GlobalMaxPool", "InstanceNormalization"])
    if op != "InstanceNormalization":
        return graph.add(op, x, rounds=op == "GlobalAveragePool")
    affine = [with_shape(graph, x.dtype, x.shape[1:2]) for _ in range(2)]
    return graph.add(op, x, *affine, rounds=True, epsilon=0.125)


def quantize(graph: Graph, x: Value) -> Value:
    require(x.is_exact and x.dtype == np.float32)
    axis = any_axis(graph, x)
    shape = [size_of(x.shape[axis])] if graph.chance(0.5) else []
    scale = graph.weight(2.0 ** graph.numbers.integers(-7, 0, shape), np.float32)
    zero = graph.random_weight(graph.random.choice([np.int8, np.uint8]), shape)
    narrow = graph.add("QuantizeLinear", x, scale, zero, axis=axis)
    return graph.add("DequantizeLinear", narrow, scale, zero, axis=axis)


def recurrent(graph: Graph, x: Value) -> Value:
    require(x.dtype == np.float32 and x.is_never_empty and is_short(x))
    x = with_rank(graph, x, 3)
    op, gates = graph.random.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    direction = graph.random.choice(["forward", "reverse", "bidirectional"])
    hidden = graph.random.choice([1, 3, 8, 17])
    rows = [2 if direction == "bidirectional" else 1, gates * hidden]
    weights = [
        graph.weight(graph.draw(x.dtype, shape) / 8, x.dtype)
        for shape in ([*rows, size_of(x.shape[2])], [*rows, hidden], [rows[0], 2 * rows[1]])
    ]
    results = graph.add_many(
        op, [x, *weights], 2, rounds=True, hidden_size=hidden, direction=direction
    )
    return graph.random.choice(results)


STEPS = [einsum, resize, per_channel, quantize, recurrent]
