"""Steps that gather, scatter or rearrange by index."""

from typing import Any

import numpy as np

from .graph import DATA_SETS, Graph, Shape, Value, fixed
from .operands import any_axis, any_extent, size_of, with_shape
from .reference import require


def indices_below(graph: Graph, limits: Shape, shape: Shape) -> Value:
    """Adds an input of indices, some negative. Its last axis has one for each of the limits."""
    require(all(min(limit) > 0 for limit in limits))

    def draw(index: int) -> Any:
        highs = np.array([limit[index] for limit in limits])
        size = [extent[index] for extent in shape]
        require(graph.fits(size))
        return graph.numbers.integers(-highs, highs, size)

    return graph.input([draw(index) for index in range(DATA_SETS)])


def any_reduction(graph: Graph, x: Value) -> dict[str, Any]:
    """A scatter always gets a reduction, since ONNX leaves duplicate indices undefined without."""
    require(x.dtype not in (np.float16, np.bool_))  # ONNX has no arithmetic on bools.
    reduction = graph.random.choice(["add", "mul", "min", "max"])
    return {"reduction": reduction, "rounds": reduction in ("add", "mul")}


def gather_nd(graph: Graph, x: Value) -> Value:
    batch = any_axis(graph, x) % x.rank if graph.chance(0.3) else 0
    require(x.rank > 0 and x.is_never_empty)
    limits = x.shape[batch : graph.random.randint(batch + 1, x.rank)]
    indices = indices_below(
        graph, limits, [*x.shape[:batch], any_extent(graph), fixed(len(limits))]
    )
    return graph.add("GatherND", x, indices, batch_dims=batch)


def scatter_nd(graph: Graph, x: Value) -> Value:
    depth = any_axis(graph, x) % x.rank + 1
    count = any_extent(graph)
    indices = indices_below(graph, x.shape[:depth], [count, fixed(depth)])
    updates = with_shape(graph, x.dtype, [count, *x.shape[depth:]])
    return graph.add("ScatterND", x, indices, updates, **any_reduction(graph, x))


def scatter_elements(graph: Graph, x: Value) -> Value:
    axis = any_axis(graph, x)
    shape = x.shape
    shape[axis] = any_extent(graph)
    indices = indices_below(graph, [x.shape[axis]], shape)
    updates = with_shape(graph, x.dtype, shape)
    return graph.add("ScatterElements", x, indices, updates, axis=axis, **any_reduction(graph, x))


def one_hot(graph: Graph, x: Value) -> Value:
    require(x.dtype == np.int64 and x.is_never_empty)
    depth = graph.weight(graph.random.randint(1, 9))
    axis = graph.random.randint(-1, x.rank)
    return graph.add("OneHot", x, depth, graph.random_weight(np.float32, [2]), axis=axis)


def unique(graph: Graph, x: Value) -> Value:
    require(x.is_exact and x.is_never_empty and x.rank > 0)
    axis = any_axis(graph, x) if graph.chance(0.5) else None
    results = graph.add_many("Unique", [x], 4, axis=axis, sorted=graph.random.randint(0, 1))
    return graph.random.choice(results)


def reverse_sequence(graph: Graph, x: Value) -> Value:
    require(x.rank > 1 and x.is_never_empty)
    time = graph.random.randint(0, 1)
    sizes = zip(x.shape[time], x.shape[1 - time], strict=True)
    lengths = graph.input([graph.numbers.integers(1, most + 1, batch) for most, batch in sizes])
    return graph.add("ReverseSequence", x, lengths, time_axis=time, batch_axis=1 - time)


def depth_to_space(graph: Graph, x: Value) -> Value:
    require(x.rank == 4)
    if size_of(x.shape[1]) % 4:
        x = graph.add("Tile", x, graph.weight([1, 4, 1, 1]))
    return graph.add("DepthToSpace", x, blocksize=2, mode=graph.random.choice(["DCR", "CRD"]))


STEPS = [gather_nd, scatter_nd, scatter_elements, one_hot, unique, reverse_sequence, depth_to_space]
