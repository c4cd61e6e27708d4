"""From a seed to a case in the layout of ONNX's model tests."""

from contextlib import suppress
from pathlib import Path

import onnx
from benchmark.data_set import write_tensors

from . import composite, control_flow, elementwise, indexing, layers, movement
from .graph import DATA_SETS, Graph, Unfit, Value, is_fixed, need, run
from .operands import DTYPES, SIZES, any_extent

STEPS = [*elementwise.STEPS, *movement.STEPS, *indexing.STEPS]
STEPS += [*layers.STEPS, *composite.STEPS, *control_flow.STEPS]


def add_variables(graph: Graph) -> None:
    sizes = [0] * 9 + SIZES if graph.chance(0.3) else SIZES
    for _ in range(graph.random.randint(1, 2)):
        extent = tuple(graph.random.choices(sizes, k=DATA_SETS))
        if not is_fixed(extent):
            graph.variables.setdefault(extent, f"n{len(graph.variables)}")


def grow(seed: int) -> tuple[Graph, list[Value]]:
    """Also returns the outputs."""
    graph = Graph(seed)
    if graph.chance(0.6):
        add_variables(graph)
    while not graph.values:
        with suppress(Unfit):
            shape = [
                any_extent(graph) for _ in range(graph.random.choice([0, 1, 2, 2, 3, 3, 4, 4]))
            ]
            graph.values.append(graph.random_input(graph.random.choice(DTYPES), shape))

    count = graph.random.randint(4, 12)
    while len(graph.values) < count:
        x = graph.random.choice(graph.values) if graph.chance(0.2) else graph.values[-1]
        with suppress(Unfit):
            y = graph.random.choice(STEPS)(graph, x)
            need(any(array.size for array in y.arrays))
            graph.values.append(y)
    others = graph.random.sample(graph.values[:-1], graph.random.choice([0, 1, 1, 2]))
    return graph, [graph.values[-1], *others]


def write_case(folder: Path, graph: Graph, outputs: list[Value]) -> bool:
    """Writes nothing, and says so, if ONNX Runtime refuses the model as a whole."""
    model, feeds = graph.case(outputs)
    try:
        results = run(model, feeds)
    except Unfit:
        return False
    folder.mkdir(parents=True)
    onnx.save(model, folder / "model.onnx")
    for index, (feed, arrays) in enumerate(zip(feeds, results, strict=True)):
        data_set = folder / f"test_data_set_{index}"
        write_tensors(data_set, "input", feed)
        write_tensors(data_set, "output", {y.name: a for y, a in zip(outputs, arrays, strict=True)})
    return True
