"""An ONNX graph that grows one node at a time.

ONNX Runtime runs each node as it is proposed, on every data set. So a step chooses from real shapes
and values, and needs no rules of its own for which nodes are valid.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from .inputs import DATA_SET_KINDS, plain
from .reference import Interval, Reference, declare, make_model, require

DATA_SETS = len(DATA_SET_KINDS)
MAX_WEIGHT_ELEMENTS = 150_000

Extent = tuple[int, ...]  # An axis's size in each data set.
Shape = list[Extent]


def fixed(size: int) -> Extent:
    return (size,) * DATA_SETS


def is_fixed(extent: Extent) -> bool:
    return len(set(extent)) == 1


@dataclass(frozen=True)
class Scale:
    """How large a graph's tensors are."""

    sizes: list[int]  # The sizes that a new axis may have.
    max_elements: int


@dataclass(eq=False)
class Value:
    name: str
    intervals: list[Interval]  # One for each data set.
    is_literal: bool = False  # A literal, such as an exponent, is never perturbed.

    @property
    def arrays(self) -> list[Any]:
        return [interval.array for interval in self.intervals]

    @property
    def is_exact(self) -> bool:
        """Whether every implementation must give these very values."""
        return all(interval.is_exact for interval in self.intervals)

    @property
    def dtype(self) -> Any:
        return self.arrays[0].dtype

    @property
    def shape(self) -> Shape:
        return list(zip(*(array.shape for array in self.arrays), strict=True))

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        return bool(self.dtype.kind == "f")

    @property
    def is_never_empty(self) -> bool:
        """Several of ONNX Runtime's operators crash on an empty tensor."""
        return all(array.size for array in self.arrays)

    @property
    def elements(self) -> Any:
        return np.concatenate([array.ravel() for array in self.arrays])

    def declared(self, dims: Sequence[int | str | None] | None = None) -> Any:
        return declare(self.name, self.dtype, [None] * self.rank if dims is None else list(dims))


class Graph:
    def __init__(self, seed: int, scale: Scale) -> None:
        self.scale = scale
        self.random = Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.values: list[Value] = []  # The values that steps may build on.
        self.variables: dict[Extent, str] = {}
        self._names = 0
        self._inputs: list[tuple[Value, list[int | str]]] = []
        self._weights: list[Value] = []
        self._nodes: list[tuple[Any, list[Value]]] = []  # Each node, and what it reads.

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def fits(self, shape: Sequence[int]) -> bool:
        return bool(np.prod(shape) <= self.scale.max_elements)

    def new_name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def draw(self, dtype: Any, shape: Sequence[int], floats: Any = plain) -> Any:
        match np.dtype(dtype).kind:
            case "f":
                return np.array(floats(self.numbers, list(shape)), dtype)
            case "b":
                return np.array(self.numbers.integers(0, 2, shape), dtype)
            case kind:
                return np.array(self.numbers.integers(0 if kind == "u" else -9, 10, shape), dtype)

    def input(self, arrays: list[Any]) -> Value:
        value = Value(self.new_name(), list(map(Interval.exact, arrays)))
        dims: list[int | str] = []
        for extent in value.shape:
            if is_fixed(extent):
                dims.append(extent[0])
            elif self.chance(0.1):  # A name of its own hides that it equals another axis.
                dims.append(f"{value.name}_{len(dims)}")
            else:
                dims.append(self.variables.setdefault(extent, f"n{len(self.variables)}"))
        self._inputs.append((value, dims))
        return value

    def random_input(self, dtype: Any, shape: Shape) -> Value:
        sizes = [[extent[index] for extent in shape] for index in range(DATA_SETS)]
        require(all(map(self.fits, sizes)))
        kinds = zip(sizes, DATA_SET_KINDS, strict=True)
        return self.input([self.draw(dtype, size, kind) for size, kind in kinds])

    def weight(self, elements: Any, dtype: Any = np.int64, *, is_literal: bool = True) -> Value:
        intervals = [Interval.exact(np.array(elements, dtype))] * DATA_SETS
        self._weights.append(Value(self.new_name(), intervals, is_literal))
        return self._weights[-1]

    def random_weight(self, dtype: Any, shape: Sequence[int]) -> Value:
        require(np.prod(shape) <= max(MAX_WEIGHT_ELEMENTS, self.scale.max_elements))
        return self.weight(self.draw(dtype, shape), dtype, is_literal=False)

    def add(self, op: str, *inputs: Value, rounds: bool = False, **attributes: Any) -> Value:
        return self.add_many(op, inputs, 1, rounds=rounds, **attributes)[0]

    def add_many(
        self,
        op: str,
        inputs: Sequence[Value],
        outputs: int,
        *,
        rounds: bool = False,
        captures: Sequence[Value] = (),
        **attributes: Any,
    ) -> list[Value]:
        """With `rounds`, implementations may differ in the last bits of a float."""
        names = [self.new_name() for _ in range(outputs)]
        node = helper.make_node(op, [x.name for x in inputs], names, names[0], **attributes)
        read = list(dict.fromkeys([*inputs, *captures]))
        rounds = rounds and any(x.is_float for x in read)
        require(not rounds or all(x.dtype != np.float16 for x in read))
        reference = Reference(node, {x.name: x.arrays[0] for x in read}, rounds, self.numbers)
        literals = {x.name for x in read if x.is_literal}
        results = [
            reference.results(
                {x.name: x.intervals[i] for x in read}, literals, self.scale.max_elements
            )
            for i in range(DATA_SETS)
        ]
        values = []
        for name, intervals in zip(names, zip(*results, strict=True), strict=True):
            require(len({interval.array.ndim for interval in intervals}) == 1)
            values.append(Value(name, list(intervals)))
        self._nodes.append((node, read))
        return values

    def case(self, outputs: list[Value]) -> tuple[Any, list[dict[str, Any]]]:
        """Returns a model of the nodes that `outputs` depend on, and each data set's inputs."""
        live = {value.name for value in outputs}
        nodes = []
        for node, read in reversed(self._nodes):
            if live.intersection(node.output):
                nodes.append(node)
                live.update(value.name for value in read)
        inputs = [(value, dims) for value, dims in self._inputs if value.name in live]
        graph = helper.make_graph(
            nodes[::-1],
            "random",
            [value.declared(dims) for value, dims in inputs],
            [value.declared() for value in outputs],
            [numpy_helper.from_array(x.arrays[0], x.name) for x in self._weights if x.name in live],
        )
        feeds = [{x.name: x.arrays[index] for x, _ in inputs} for index in range(DATA_SETS)]
        return make_model(graph), feeds
