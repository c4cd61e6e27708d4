"""An ONNX graph that grows one node at a time.

ONNX Runtime runs each node as it is proposed, on every data set. So a step chooses from real shapes
and values, and needs no rules of its own for which nodes are valid. Each node also runs on values
with a little noise in them, and is dropped if that noise grows: rounding would decide its result.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors

DATA_SETS = 3
OPSET = 21
MAX_ELEMENTS = 6000
MAX_WEIGHT_ELEMENTS = 50_000
MAX_RANK = 5
MAX_MAGNITUDE = 1000
RELATIVE_NOISE = 1e-6
ABSOLUTE_NOISE = 2e-7  # Of ONNX Runtime's own approximations.
MAX_DRIFT = 2e-5  # A share of the largest value, like the tolerance of `granary verify`.
REFUSALS = (
    errors.Fail,
    errors.InvalidArgument,
    errors.InvalidGraph,
    errors.NotImplemented,
    errors.RuntimeException,
)

Extent = tuple[int, ...]  # In each data set.
Shape = list[Extent]


def fixed(size: int) -> Extent:
    return (size,) * DATA_SETS


def is_fixed(extent: Extent) -> bool:
    return len(set(extent)) == 1


class Unfit(Exception):
    """A step does not suit its input, or ONNX Runtime is no oracle for the node it proposed."""


def need(condition: object) -> None:
    if not condition:
        raise Unfit


@dataclass(eq=False)
class Value:
    name: str
    arrays: list[Any]  # One for each data set.
    noisy: list[Any]
    is_exact: bool = True  # Whether every implementation must give these very bits.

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
        dims = [None] * self.rank if dims is None else dims
        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        return helper.make_tensor_value_info(self.name, kind, dims)


def make_model(graph: Any) -> Any:
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", OPSET)])


def run(model: Any, feeds: list[dict[str, Any]]) -> list[list[Any]]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return [session.run(None, feed) for feed in feeds]
    except REFUSALS as refusal:
        raise Unfit from refusal


def check_result(array: Any, noisy: Any) -> None:
    need(array.size <= MAX_ELEMENTS and array.ndim <= MAX_RANK and array.shape == noisy.shape)
    wide = array.astype(np.float64)
    largest = np.abs(wide).max(initial=0)
    need(largest <= MAX_MAGNITUDE and np.abs(wide - noisy).max(initial=0) <= MAX_DRIFT * largest)


class Graph:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.values: list[Value] = []  # What steps may build on.
        self.variables: dict[Extent, str] = {}
        self._names = 0
        self._inputs: list[tuple[Value, list[int | str]]] = []
        self._weights: list[Value] = []
        self._nodes: list[tuple[Any, list[Value]]] = []  # Each with what it reads.

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def new_name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def draw(self, dtype: Any, shape: Sequence[int]) -> Any:
        match np.dtype(dtype).kind:
            case "f":  # Quarters bring ties, zeros and halves.
                floats = self.numbers.uniform(-2, 2, shape)
                return np.array(np.round(floats * 4) / 4 if self.chance(0.3) else floats, dtype)
            case "b":
                return np.array(self.numbers.integers(0, 2, shape), dtype)
            case kind:
                return np.array(self.numbers.integers(0 if kind == "u" else -9, 10, shape), dtype)

    def input(self, arrays: list[Any]) -> Value:
        value = Value(self.new_name(), arrays, arrays)
        dims: list[int | str] = []
        for extent in value.shape:
            if is_fixed(extent):
                dims.append(extent[0])
            elif self.chance(0.1):  # Nothing but the run shows that it equals another.
                dims.append(f"{value.name}_{len(dims)}")
            else:
                dims.append(self.variables.setdefault(extent, f"n{len(self.variables)}"))
        self._inputs.append((value, dims))
        return value

    def random_input(self, dtype: Any, shape: Shape) -> Value:
        sizes = [[extent[index] for extent in shape] for index in range(DATA_SETS)]
        need(all(np.prod(size) <= MAX_ELEMENTS for size in sizes))
        return self.input([self.draw(dtype, size) for size in sizes])

    def weight(self, elements: Any, dtype: Any = np.int64) -> Value:
        arrays = [np.array(elements, dtype)] * DATA_SETS
        self._weights.append(Value(self.new_name(), arrays, arrays))
        return self._weights[-1]

    def random_weight(self, dtype: Any, shape: Sequence[int]) -> Value:
        need(np.prod(shape) <= MAX_WEIGHT_ELEMENTS)
        return self.weight(self.draw(dtype, shape), dtype)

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
        need(not rounds or all(x.dtype != np.float16 for x in read))
        feeds = [{x.name: x.arrays[index] for x in read} for index in range(DATA_SETS)]
        for index in range(DATA_SETS):
            feeds.append(
                {x.name: self._shake(x, index) if rounds else x.noisy[index] for x in read}
            )
        untyped = [onnx.ValueInfoProto(name=name) for name in names]
        alone = helper.make_graph([node], op, [x.declared() for x in read], untyped)
        results = run(make_model(alone), feeds)

        values = []
        for name, arrays in zip(names, zip(*results, strict=True), strict=True):
            value = Value(name, list(arrays[:DATA_SETS]), list(arrays[DATA_SETS:]))
            need(len({array.ndim for array in arrays}) == 1)
            value.is_exact = not value.is_float or (not rounds and all(x.is_exact for x in read))
            for index, noisy in enumerate(value.noisy):
                if rounds and value.is_float and all(x.arrays[index].size for x in read):
                    value.noisy[index] = self._add_noise(noisy, ABSOLUTE_NOISE)
                check_result(value.arrays[index], value.noisy[index])
            values.append(value)
        self._nodes.append((node, read))
        return values

    def case(self, outputs: list[Value]) -> tuple[Any, list[dict[str, Any]]]:
        """A model of what `outputs` need, and its inputs in each data set."""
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

    def _add_noise(self, array: Any, scale: Any) -> Any:
        return np.array(array + scale * self.numbers.uniform(-1, 1, array.shape), array.dtype)

    def _shake(self, value: Value, index: int) -> Any:
        array = value.noisy[index]
        # A weight of one element may be an exponent, which must stay whole.
        if not value.is_float or (array.size == 1 and value in self._weights):
            return array
        return self._add_noise(array, RELATIVE_NOISE * array)
