"""What one node must give: for each element, a value and a radius around it.

ONNX Runtime gives the value, in float64 where it can, or ONNX's evaluator where the runtime departs
from the specification. The radius is how far the element moves when the inputs move within their
own radii, plus what the node itself may round away. So it follows each element's conditioning, and
an outlier widens only the elements that it reaches. An infinite radius leaves an element open:
rounding decides whether it is finite, or ONNX does not say what it is.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi import onnxruntime_pybind11_state as errors

OPSET = 21
MAX_RANK = 5
# What a node may round away, as a share of a value. A sum gets that of its terms' magnitudes.
ROUNDING = {"float32": 4e-6, "float64": 1e-10}
SUM_ROUNDING = {"float32": 1e-5, "float64": 1e-10}
# For formulas that take 1 from something near it, so that they are only as exact as 1 is.
ABSOLUTE_ROUNDING = 2e-6
# What an open element is tried as, in the trials' order.
STAND_INS = [np.nan, np.inf, -np.inf, 0, 1, -1, 1e4, -1e4, 0.5, -0.5]

SUMS = {"AveragePool", "Conv", "ConvTranspose", "CumSum", "Einsum", "GlobalAveragePool", "MatMul"}
SUMS |= {"ReduceL1", "ReduceMean", "ReduceSum", "ReduceSumSquare", "Sum"}
# Each result of these is only as exact as a sum of positive terms.
NORMS = {"InstanceNormalization", "LayerNormalization", "ReduceL2", "Softmax"}
NEAR_ONE = {"Elu", "Erf", "Gelu", "GRU", "HardSwish", "LogSoftmax", "LSTM", "Mish", "RNN", "Selu"}
NEAR_ONE |= {"Cos", "ReduceLogSumExp", "Sigmoid", "Sin", "Softplus", "Tanh"}
# IEEE 754 leaves these no freedom, which is what shows that a chain of them was re-associated.
CORRECTLY_ROUNDED = {"Add", "Sub"}
# ONNX does not say how these order a NaN, or what integer it becomes.
OPEN_ON_NAN = {"ArgMax", "ArgMin", "Clip", "GlobalMaxPool", "If", "Loop", "Max", "MaxPool", "Min"}
OPEN_ON_NAN |= {"QuantizeLinear", "ReduceMax", "ReduceMin", "Relu", "Scan", "ScatterElements"}
OPEN_ON_NAN |= {"ScatterND", "TopK", "Unique"}
# Whether these multiply an infinity by zero depends on how their formula is arranged.
OPEN_ON_INFINITY = {"Einsum", "Gelu", "GRU", "HardSwish", "LSTM", "Mish", "ReduceLogSumExp"}
OPEN_ON_INFINITY |= {"Resize", "RNN"}

REFUSALS = (
    errors.Fail,
    errors.InvalidArgument,
    errors.InvalidGraph,
    errors.NotImplemented,
    errors.RuntimeException,
)


class Unfit(Exception):
    """A step does not suit its input, or ONNX Runtime is no oracle for the node it proposed."""


def need(condition: object) -> None:
    if not condition:
        raise Unfit


@dataclass(frozen=True)
class Ball:
    """A tensor, and how far each element may be from it."""

    array: Any
    radius: Any

    @classmethod
    def exact(cls, array: Any) -> "Ball":
        return cls(array, np.zeros(array.shape))

    @cached_property
    def is_exact(self) -> bool:
        return not self.radius.any()

    def misses(self, other: Any) -> Any:
        """Which elements of a tensor of this shape and type lie outside."""
        return distance(self.array, other) > self.radius


def distance(a: Any, b: Any) -> Any:
    """It is 0 between NaNs, and infinite between unequal elements unless both are finite floats."""
    if a.dtype.kind != "f":
        return np.where(a == b, 0, np.inf)
    apart = np.abs(a.astype(np.float64) - b)
    is_same = (a == b) | (np.isnan(a) & np.isnan(b))
    return np.where(is_same, 0, np.where(np.isnan(apart), np.inf, apart))


def magnitude(array: Any) -> Any:
    """Of the finite elements; the others have 0."""
    return np.where(np.isfinite(array), np.abs(array.astype(np.float64)), 0)


def declare(name: str, dtype: Any, dims: list[Any]) -> Any:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), dims)


def make_model(graph: Any) -> Any:
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", OPSET)])


def runtime_departs(op: str, inputs: list[Any]) -> bool:
    match op:
        case "InstanceNormalization":  # It cancels, and only in float32.
            return True
        case "LogSoftmax":  # Beside an infinite peak or NaN, it gives numbers.
            return not (inputs[0] < np.inf).all()
        case "Erf" | "Sign":  # It makes a number of NaN.
            return bool(np.isnan(inputs[0]).any())
    # On empty tensors, it ignores negative axes, Gemm's beta and MatMul's broadcasting.
    return (op.startswith("Reduce") or op in ("Gemm", "MatMul")) and inputs[0].size == 0


def widened(feed: dict[str, Any]) -> dict[str, Any]:
    return {name: x.astype(np.float64) if x.dtype == np.float32 else x for name, x in feed.items()}


def model_of(node: Any, example: dict[str, Any]) -> Any:
    inputs = [declare(name, x.dtype, [None] * x.ndim) for name, x in example.items()]
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
    return make_model(helper.make_graph([node], node.op_type, inputs, outputs))


def open_session(model: Any) -> Any | None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(model.SerializeToString(), options)
    except REFUSALS:
        return None


def runner(node: Any, example: dict[str, Any], widens: bool) -> Callable[[dict[str, Any]], Any]:
    """Runs the node alone. If it `widens`, it computes float32 in float64, and rounds once."""
    wide_session = open_session(model_of(node, widened(example))) if widens else None
    session: Any = wide_session or open_session(model_of(node, example))
    need(session)

    def run(feed: dict[str, Any]) -> list[Any]:
        feed = {name: np.asarray(x) for name, x in feed.items()}
        try:
            results = session.run(None, widened(feed) if wide_session else feed)
        except REFUSALS as refusal:
            raise Unfit from refusal
        if runtime_departs(node.op_type, list(feed.values())):
            feed = widened(feed) if widens else feed
            results = list(
                map(np.asarray, ReferenceEvaluator(model_of(node, feed)).run(None, feed))
            )
        return [y.astype(np.float32) if widens and y.dtype == np.float64 else y for y in results]

    return run


class Reference:
    def __init__(self, node: Any, example: dict[str, Any], rounds: bool, numbers: Any) -> None:
        """With `rounds`, implementations may differ in the last bits of a float."""
        self._node = node
        self._op: str = node.op_type
        self._rounds = rounds and self._op not in CORRECTLY_ROUNDED
        self._numbers = numbers
        is_float32 = all(x.dtype != np.float64 for x in example.values())
        self._run = runner(node, example, widens=self._rounds and is_float32)

    def results(self, inputs: dict[str, Ball], literals: set[str], limit: int) -> list[Ball]:
        """`literals` name the inputs, such as an exponent, that no implementation rounds."""
        results = self._run({name: x.array for name, x in inputs.items()})
        need(all(y.size <= limit and y.ndim <= MAX_RANK for y in results))
        radii = [np.zeros(y.shape) for y in results]
        opened = {name: self._opened(x) for name, x in inputs.items()}
        moving = {
            name: self._trials(x, self._rounds and name not in literals, position)
            for position, (name, x) in enumerate(opened.items())
            if not x.is_exact or (self._rounds and x.array.dtype.kind == "f")
        }
        # No number in the place of a NaN would show whether it beats an infinity.
        if self._op in OPEN_ON_NAN and any(np.isinf(x.radius).any() for x in opened.values()):
            radii = [np.where(np.isinf(y), np.inf, 0) for y in results]
        still = {name: x.array for name, x in inputs.items()}
        for arrays in zip(*moving.values(), strict=True):
            moved = self._run(still | dict(zip(moving, arrays, strict=True)))
            need([y.shape for y in moved] == [y.shape for y in results])
            radii = list(map(np.maximum, radii, map(distance, results, moved)))

        balls = []
        for y, radius in zip(results, radii, strict=True):
            need(y.dtype.kind == "f" or not radius.any())
            own = self._own_rounding(still, y) if self._rounds and y.dtype.kind == "f" else 0
            balls.append(Ball(y, np.asarray(radius + own)))
        return balls

    def _opened(self, x: Ball) -> Ball:
        if x.array.dtype.kind != "f" or self._op not in OPEN_ON_NAN | OPEN_ON_INFINITY:
            return x
        is_open = np.isnan(x.array) if self._op in OPEN_ON_NAN else ~np.isfinite(x.array)
        return Ball(x.array, np.where(is_open, np.inf, x.radius))

    def _trials(self, x: Ball, is_rounded: bool, position: int) -> Iterator[Any]:
        """Each move is also made backwards, for the operators that are flat on one side."""
        shape, dtype = x.array.shape, x.array.dtype
        is_open = np.isinf(x.radius)
        radius = np.where(is_open, 0, x.radius)
        # A formula of several steps is as good as an exact one of inputs that are a little off.
        rounding = ROUNDING[dtype.name] * magnitude(x.array) if is_rounded else 0
        for index in range(0, len(STAND_INS), 2):
            # Neighbouring operands first move together, then against each other, then at random.
            planned = {0: 1, 2: (-1) ** position}
            draw = planned.get(index) or self._numbers.uniform(-1, 1, shape)
            # Moves of one size could cancel exactly, as they do in a softmax.
            move = (np.sign(draw) + draw) / 2 * radius + draw * rounding
            yield np.where(is_open, STAND_INS[index], x.array + move).astype(dtype)
            yield np.where(is_open, STAND_INS[index + 1], x.array - move).astype(dtype)

    def _own_rounding(self, inputs: dict[str, Any], y: Any) -> Any:
        share = (SUM_ROUNDING if self._op in NORMS else ROUNDING)[y.dtype.name]
        radius = share * magnitude(y) + np.finfo(y.dtype).smallest_normal
        if self._op == "ReduceL2":  # ONNX takes the root of squares, which may underflow.
            return radius + np.sqrt(np.finfo(y.dtype).smallest_normal)
        if self._op in NEAR_ONE:
            return radius + ABSOLUTE_ROUNDING
        if self._op not in SUMS:
            return radius
        terms = {
            name: magnitude(x).astype(x.dtype) if x.dtype.kind == "f" else x
            for name, x in inputs.items()
        }
        if self._op == "Conv":  # Winograd mixes a filter's taps, so a small one is no more exact.
            taps = terms[self._node.input[1]]
            terms[self._node.input[1]] = np.maximum(taps, taps.mean())
        return radius + SUM_ROUNDING[y.dtype.name] * self._run(terms)[0]
