"""Grows a graph from a seed, and writes it in the layout of ONNX's model tests."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from benchmarks.models.data_set import write_tensors

from . import composite, control_flow, elementwise, indexing, layers, movement
from .graph import DATA_SETS, Graph, Scale, Value, fixed, is_fixed
from .operands import DTYPES, any_extent
from .reference import Rejected, magnitude, require

Step = Callable[[Graph, Value], Value]

# Most sizes are near a vector width, where remainder loops begin.
SMALL = Scale([1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 33] * 2 + [48, 50, 67, 130], 6000)
LARGE = Scale([1, 1, 2, 3, 4], 300_000)
MAX_MAGNITUDE = 1e15  # Sums of squares stay finite, however they are arranged.
MAX_PLAIN_RADIUS = 1e-3  # As a fraction of the largest value.

STEPS = [*elementwise.STEPS, *movement.STEPS, *indexing.STEPS]
STEPS += [*layers.STEPS, *composite.STEPS, *control_flow.STEPS]


def add_variables(graph: Graph) -> None:
    sizes = graph.scale.sizes + [0] * (len(graph.scale.sizes) // 4 if graph.chance(0.3) else 0)
    for _ in range(graph.random.randint(1, 2)):
        extent = tuple(graph.random.choices(sizes, k=DATA_SETS))
        if not is_fixed(extent):
            graph.variables.setdefault(extent, f"n{len(graph.variables)}")


def small_input(graph: Graph) -> Value:
    shape = [any_extent(graph) for _ in range(graph.random.choice([0, 1, 2, 2, 3, 3, 4, 4]))]
    return graph.random_input(graph.random.choice(DTYPES), shape)


def long_input(graph: Graph) -> Value:
    lengths = tuple(graph.random.randint(5000, 100_000) for _ in range(DATA_SETS))
    shape = [lengths if graph.chance(0.3) else fixed(lengths[0])]
    shape += [any_extent(graph) for _ in range(graph.random.randint(0, 2))]
    return graph.random_input(np.float32, graph.random.sample(shape, len(shape)))


def image_input(graph: Graph) -> Value:
    """At these sizes, Winograd's algorithm pays with tiles of four outputs a side, or of two."""
    channels, least, most = graph.random.choice([(64, 25, 30), (128, 15, 18)])
    sides = [graph.random.randint(least, most) for _ in range(2)]
    return graph.random_input(np.float32, list(map(fixed, [1, channels, *sides])))


@dataclass(frozen=True)
class Kind:
    scale: Scale
    first_input: Callable[[Graph], Value]
    first_steps: Sequence[Step]  # The steps that may follow the first input.
    max_values: int


PLAIN = Kind(SMALL, small_input, STEPS, 12)
LONG = Kind(LARGE, long_input, layers.LONG_STEPS, 4)
IMAGE = Kind(LARGE, image_input, [layers.conv3x3, layers.conv3x3, layers.constant_chain], 4)
KINDS = [PLAIN] * 7 + [LONG] * 2 + [IMAGE]


def is_worth_comparing(y: Value) -> bool:
    """Most elements of the plain data set must be well conditioned."""
    if not any(array.size for array in y.arrays):
        return False
    plain = y.intervals[0]
    is_tight = plain.radius <= MAX_PLAIN_RADIUS * magnitude(plain.array).max(initial=0)
    return bool(
        magnitude(y.elements).max() <= MAX_MAGNITUDE and 2 * is_tight.sum() >= is_tight.size
    )


def grow(seed: int) -> tuple[Graph, list[Value]]:
    """Returns the seed's graph, and the values that are its outputs."""
    kind = KINDS[seed % len(KINDS)]
    graph = Graph(seed, kind.scale)
    if graph.chance(0.6):
        add_variables(graph)
    while not graph.values:
        with suppress(Rejected):
            graph.values.append(kind.first_input(graph))

    count = graph.random.randint(kind.max_values // 4 + 1, kind.max_values)
    while len(graph.values) < count:
        x = graph.random.choice(graph.values) if graph.chance(0.2) else graph.values[-1]
        with suppress(Rejected):
            y = graph.random.choice(kind.first_steps if len(graph.values) == 1 else STEPS)(graph, x)
            require(is_worth_comparing(y))
            graph.values.append(y)
    others = graph.values[:-1]
    extra = min(len(others), graph.random.choice([0, 1, 1, 2]))
    return graph, [graph.values[-1], *graph.random.sample(others, extra)]


def write_case(folder: Path, graph: Graph, outputs: list[Value]) -> list[Path]:
    """Returns the folders of the data sets, in which radius_N.pb holds each element's bound."""
    model, feeds = graph.case(outputs)
    folder.mkdir(parents=True)
    onnx.save(model, folder / "model.onnx")
    data_sets = [folder / f"test_data_set_{index}" for index in range(DATA_SETS)]
    for index, data_set in enumerate(data_sets):
        write_tensors(data_set, "input", feeds[index])
        write_tensors(data_set, "output", {y.name: y.intervals[index].array for y in outputs})
        write_tensors(data_set, "radius", {y.name: y.intervals[index].radius for y in outputs})
    return data_sets
