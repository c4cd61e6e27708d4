"""Random shapes, axes and second operands."""

from typing import Any

import numpy as np

from .graph import Extent, Graph, Shape, Value, fixed, is_fixed
from .reference import require

FLOATS = [np.float32] * 8 + [np.float64] * 2
INTEGERS = [np.int64, np.int32] * 2 + [np.int8, np.int16, np.uint8, np.uint16, np.uint32, np.uint64]
DTYPES = [*FLOATS, *FLOATS, *INTEGERS, np.bool_, np.bool_, np.float16]


def any_extent(graph: Graph) -> Extent:
    variables = [extent for extent in graph.variables if max(extent) <= max(graph.scale.sizes)]
    if variables and graph.chance(0.35):
        return graph.random.choice(variables)
    return fixed(graph.random.choice(graph.scale.sizes))


def any_axis(graph: Graph, x: Value) -> int:
    """Returns an axis of `x`, which may be negative."""
    require(x.rank > 0)
    return graph.random.randrange(-x.rank, x.rank)


def some_axes(graph: Graph, rank: int) -> list[int]:
    require(rank > 0)
    axes = graph.random.sample(range(rank), graph.random.randint(1, rank))
    return [axis - rank if graph.chance(0.3) else axis for axis in axes]


def size_of(extent: Extent) -> int:
    require(is_fixed(extent))
    return extent[0]


def with_shape(graph: Graph, dtype: Any, shape: Shape) -> Value:
    """Returns an earlier value, a new weight or a new input, of this type and shape."""
    earlier = [x for x in graph.values if x.dtype == dtype and x.shape == shape]
    if earlier and graph.chance(0.6):
        return graph.random.choice(earlier)
    if all(map(is_fixed, shape)) and graph.chance(0.5):
        return graph.random_weight(dtype, [extent[0] for extent in shape])
    return graph.random_input(dtype, shape)


def with_rank(graph: Graph, x: Value, rank: int) -> Value:
    require(x.rank <= rank)
    return graph.add("Unsqueeze", x, graph.weight(range(rank - x.rank))) if x.rank < rank else x


def broadcast_shape(graph: Graph, shape: Shape) -> Shape:
    """Returns a shape that broadcasts with `shape`, in either direction."""

    def partner(extent: Extent) -> Extent:
        if extent == fixed(1) and graph.chance(0.3):
            return any_extent(graph)
        if graph.variables and graph.chance(0.1):  # It is broadcast in only some data sets.
            return tuple(1 if graph.chance(0.5) else size for size in extent)
        return fixed(1) if graph.chance(0.3) else extent

    kept = shape[graph.random.randint(0, len(shape)) :] if graph.chance(0.4) else shape
    return [partner(extent) for extent in kept]


def operand(graph: Graph, x: Value, dtype: Any = None) -> Value:
    shape = x.shape if graph.chance(0.4) else broadcast_shape(graph, x.shape)
    return with_shape(graph, x.dtype if dtype is None else dtype, shape)


def is_short(x: Value) -> bool:
    """Guards the steps on which ONNX Runtime is too slow or too inaccurate for large tensors."""
    return all(array.size <= 6000 for array in x.arrays)


def number(graph: Graph, x: Value, value: float) -> Value:
    return graph.weight(value, x.dtype)


def extent_of(graph: Graph, x: Value, axis: int) -> Value:
    """Adds nodes that compute an axis's size, as a vector of one element."""
    return graph.add("Gather", graph.add("Shape", x), graph.weight([axis]))
