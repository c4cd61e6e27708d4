"""Steps that move elements, some by shapes that the graph computes."""

import math

import numpy as np

from .graph import DATA_SETS, Graph, Value, fixed, is_fixed
from .operands import (
    any_axis,
    any_extent,
    broadcast_shape,
    extent_of,
    operand,
    size_of,
    some_axes,
    with_shape,
)
from .reference import require

END = 2**63 - 1


def transpose(graph: Graph, x: Value) -> Value:
    require(x.rank > 1)
    return graph.add("Transpose", x, perm=graph.random.sample(range(x.rank), x.rank))


def merge_axes(graph: Graph, x: Value) -> Value:
    require(x.rank > 1)
    axis = graph.random.randrange(x.rank - 1)
    if graph.chance(0.3):
        return graph.add("Flatten", x, axis=axis + 1)
    extents = [extent_of(graph, x, index) for index in range(x.rank)]
    # Without allowzero a computed 0 copies the input's extent, and Granary fails such a run.
    allows_zero = not x.is_never_empty or graph.chance(0.3)
    if allows_zero or graph.chance(0.5):
        merged = graph.add("Mul", *extents[axis : axis + 2])
    else:
        merged = graph.weight([-1])
    shape = graph.add("Concat", *extents[:axis], merged, *extents[axis + 2 :], axis=0)
    return graph.add("Reshape", x, shape, allowzero=int(allows_zero))


def split_axis(graph: Graph, x: Value) -> Value:
    axis = any_axis(graph, x) % x.rank
    factor = math.gcd(*x.shape[axis], graph.random.choice([2, 3, 4, 12]))
    rest = [size_of(extent) for extent in x.shape[axis + 1 :]]
    shape = [0] * axis + graph.random.sample([factor, -1], 2) + rest
    return graph.add("Reshape", x, graph.weight(shape))


def unit_axis(graph: Graph, x: Value) -> Value:
    if fixed(1) in x.shape and graph.chance(0.6):
        return graph.add("Squeeze", x, graph.weight([x.shape.index(fixed(1))]))
    return graph.add("Unsqueeze", x, graph.weight([graph.random.randint(-x.rank - 1, x.rank)]))


def expand(graph: Graph, x: Value) -> Value:
    shape = [any_extent(graph)] * graph.random.randint(0, 1) + broadcast_shape(graph, x.shape)
    return graph.add("Expand", x, graph.add("Shape", with_shape(graph, np.float32, shape)))


def tile(graph: Graph, x: Value) -> Value:
    require(x.rank > 0)
    return graph.add("Tile", x, graph.weight(graph.random.choices([1, 1, 2, 3], k=x.rank)))


def strided_slice(graph: Graph, x: Value) -> Value:
    axes = some_axes(graph, x.rank)
    steps = graph.random.choices([1, 1, 1, 2, 3, -1, -2], k=len(axes))
    early = graph.random.choices([0, 0, 1, 2, -3, -END], k=len(axes))
    # ONNX Runtime takes the largest integer as the start of the axis when it ends a backward slice.
    late = graph.random.choices([END - 1, END - 1, -1, 3, 8], k=len(axes))
    bounds = [(a, b) if step > 0 else (b, a) for a, b, step in zip(early, late, steps, strict=True)]
    starts, ends = zip(*bounds, strict=True)
    return graph.add("Slice", x, *map(graph.weight, (starts, ends, axes, steps)))


def computed_slice(graph: Graph, x: Value) -> Value:
    if graph.chance(0.3):
        bound = graph.input([graph.numbers.integers(-3, 6, [1]) for _ in range(DATA_SETS)])
    else:
        op = graph.random.choice(["Div", "Sub", "Mod", "Min"])
        extent = extent_of(graph, x, any_axis(graph, x))
        bound = graph.add(op, extent, graph.weight([graph.random.randint(2, 3)]))
    bounds = (graph.weight([0]), bound) if graph.chance(0.5) else (bound, graph.weight([END]))
    return graph.add("Slice", x, *bounds, graph.weight([any_axis(graph, x)]))


def concat(graph: Graph, x: Value) -> Value:
    axis = any_axis(graph, x)
    parts = [x]
    for _ in range(graph.random.randint(1, 3)):
        shape = x.shape
        if graph.chance(0.6):
            shape[axis] = any_extent(graph)
        parts.append(with_shape(graph, x.dtype, shape))
    return graph.add("Concat", *graph.random.sample(parts, len(parts)), axis=axis)


def split(graph: Graph, x: Value) -> Value:
    count = graph.random.randint(2, 3)
    parts = graph.add_many("Split", [x], count, axis=any_axis(graph, x), num_outputs=count)
    graph.values += parts[1:]
    return parts[0]


def pad(graph: Graph, x: Value) -> Value:
    require(x.rank > 0)
    mode = graph.random.choice(["constant", "constant", "edge", "reflect", "wrap"])
    pads = graph.random.choices([0, 0, 0, 1, 2, *[-1] * (mode == "constant")], k=2 * x.rank)
    # ONNX does not say what lies beyond a whole copy of the axis, or of an axis cropped away.
    least = [
        max(a, b, 0) + 1 if mode != "constant" else -min(a, 0) - min(b, 0)
        for a, b in zip(pads[: x.rank], pads[x.rank :], strict=True)
    ]
    require(all(min(extent) >= size for extent, size in zip(x.shape, least, strict=True)))
    fill = [graph.random_weight(x.dtype, [])] if mode == "constant" else []
    return graph.add("Pad", x, graph.weight(pads), *fill, mode=mode)


def gather(graph: Graph, x: Value) -> Value:
    axis = any_axis(graph, x)
    limits = x.shape[axis]
    require(min(limits) > 0)
    op = graph.random.choice(["Gather", "Gather", "GatherElements"])
    shape = [any_extent(graph) for _ in range(graph.random.randint(0, 2))]
    if op == "GatherElements":
        shape = x.shape
        shape[axis] = any_extent(graph)
    dtype = graph.random.choice([np.int32, np.int64])
    require(all(graph.fits(size) for size in zip(*shape, strict=True)))
    is_weight = all(map(is_fixed, shape)) and graph.chance(0.5)
    arrays = [
        np.array(graph.numbers.integers(-limit, limit, [extent[index] for extent in shape]), dtype)
        for index, limit in enumerate([min(limits)] * DATA_SETS if is_weight else limits)
    ]
    indices = graph.weight(arrays[0], dtype) if is_weight else graph.input(arrays)
    return graph.add(op, x, indices, axis=axis)


def triangle(graph: Graph, x: Value) -> Value:
    diagonal = graph.weight(graph.random.randint(-2, 2))
    return graph.add("Trilu", x, diagonal, upper=graph.random.randint(0, 1))


def positions(graph: Graph, x: Value) -> Value:
    require(x.rank > 0)
    limit = graph.add("Squeeze", extent_of(graph, x, -1))
    counted = graph.add("Range", graph.weight(0), limit, graph.weight(1))
    return graph.add("Add", x, graph.add("CastLike", counted, x), rounds=True)


def selection(graph: Graph, x: Value) -> Value:
    if graph.chance(0.5):
        x = operand(graph, x, np.bool_) if graph.chance(0.5) else x
        # For a scalar, ONNX Runtime gives a row that ONNX does not.
        require(x.is_exact and x.rank > 0)
        return graph.add("NonZero", x)
    axis = any_axis(graph, x)
    return graph.add("Compress", x, with_shape(graph, np.bool_, [x.shape[axis]]), axis=axis)


STEPS = [transpose, merge_axes, strided_slice, concat, gather] * 2 + [transpose, split_axis]
STEPS += [unit_axis, expand, tile, computed_slice, split, pad, triangle, positions, selection]
