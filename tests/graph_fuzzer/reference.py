"""Computes the expected results of one node, in midpoint-radius interval arithmetic.

Each element has a value, the midpoint, and an error bound, the radius. ONNX Runtime gives the
value, in float64 where it can, or ONNX's evaluator where the runtime departs from the
specification. The radius is estimated, not proved: it is how far the element moves in trials that
perturb the inputs within their own radii, plus the node's own rounding error. So it follows each
element's conditioning, and an outlier widens only the elements that it reaches.

An element with an infinite radius is *unbounded*, and any result for it passes. Either rounding
decides whether it is finite, or ONNX does not say what it is.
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
# A node's own relative rounding error. For a sum, it is relative to the sum of the magnitudes.
ROUNDING = {"float32": 4e-6, "float64": 1e-10}
SUM_ROUNDING = {"float32": 1e-5, "float64": 1e-10}
# The absolute error of the operators in NEAR_ONE, whose formulas may cancel against 1.
ABSOLUTE_ROUNDING = 2e-6
# The values that an unbounded input element takes in successive trials.
TRIAL_VALUES = [np.nan, np.inf, -np.inf, 0, 1, -1, 1e4, -1e4, 0.5, -0.5]

SUMS = {"AveragePool", "Conv", "ConvTranspose", "CumSum", "Einsum", "GlobalAveragePool", "MatMul"}
SUMS |= {"ReduceL1", "ReduceMean", "ReduceSum", "ReduceSumSquare", "Sum"}
# These have the relative error of a sum of positive terms.
NORMS = {"InstanceNormalization", "LayerNormalization", "ReduceL2", "Softmax"}
NEAR_ONE = {"Elu", "Erf", "Gelu", "GRU", "HardSwish", "LogSoftmax", "LSTM", "Mish", "RNN", "Selu"}
NEAR_ONE |= {"Cos", "ReduceLogSumExp", "Sigmoid", "Sin", "Softplus", "Tanh"}
# IEEE 754 fixes the results of these. They get no tolerance, so a reassociated chain is caught.
CORRECTLY_ROUNDED = {"Add", "Sub"}
# ONNX does not say how these order a NaN, or what integer it becomes.
UNSPECIFIED_ON_NAN = {
    "ArgMax",
    "ArgMin",
    "Clip",
    "GlobalMaxPool",
    "If",
    "Loop",
    "Max",
    "MaxPool",
    "Min",
}
UNSPECIFIED_ON_NAN |= {
    "QuantizeLinear",
    "ReduceMax",
    "ReduceMin",
    "Relu",
    "Scan",
    "ScatterElements",
}
UNSPECIFIED_ON_NAN |= {"ScatterND", "TopK", "Unique"}
# Whether these multiply an infinity by zero depends on how their formula is arranged.
UNSPECIFIED_ON_INFINITY = {"Einsum", "Gelu", "GRU", "HardSwish", "LSTM", "Mish", "ReduceLogSumExp"}
UNSPECIFIED_ON_INFINITY |= {"Resize", "RNN"}

REFUSALS = (
    errors.Fail,
    errors.InvalidArgument,
    errors.InvalidGraph,
    errors.NotImplemented,
    errors.RuntimeException,
)


class Rejected(Exception):
    """A step does not suit its input, or ONNX Runtime cannot be trusted on its node."""


def require(condition: object) -> None:
    """Abandons the current step unless the condition holds. The generator then draws another."""
    if not condition:
        raise Rejected


@dataclass(frozen=True)
class Interval:
    """A tensor of midpoints, and for each element the radius within which a result must lie."""

    array: Any
    radius: Any

    @classmethod
    def exact(cls, array: Any) -> "Interval":
        return cls(array, np.zeros(array.shape))

    @cached_property
    def is_exact(self) -> bool:
        return not self.radius.any()

    def outside(self, other: Any) -> Any:
        """Returns a mask of the elements of `other` that lie outside. Shapes must be equal."""
        return distance(self.array, other) > self.radius


def distance(a: Any, b: Any) -> Any:
    """Returns |a - b| for finite floats. Other elements give 0 if equal or both NaN, else inf."""
    if a.dtype.kind != "f":
        return np.where(a == b, 0, np.inf)
    apart = np.abs(a.astype(np.float64) - b)
    is_same = (a == b) | (np.isnan(a) & np.isnan(b))
    return np.where(is_same, 0, np.where(np.isnan(apart), np.inf, apart))


def magnitude(array: Any) -> Any:
    """Returns the absolute values, with 0 for the elements that are not finite."""
    return np.where(np.isfinite(array), np.abs(array.astype(np.float64)), 0)


def declare(name: str, dtype: Any, dims: list[Any]) -> Any:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), dims)


def make_model(graph: Any) -> Any:
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", OPSET)])


def runtime_departs(op: str, inputs: list[Any]) -> bool:
    """Returns whether ONNX Runtime departs from the specification on these inputs."""
    match op:
        case "InstanceNormalization":  # Its variance cancels, and it has only float32.
            return True
        case "LogSoftmax":  # It gives numbers in a row that holds inf or NaN.
            return not (inputs[0] < np.inf).all()
        case "Erf" | "Sign":  # It turns NaN into a number.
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
    """Returns a function that runs the node. With `widens`, float32 is computed in float64."""
    wide_session = open_session(model_of(node, widened(example))) if widens else None
    session: Any = wide_session or open_session(model_of(node, example))
    require(session)

    def run(feed: dict[str, Any]) -> list[Any]:
        feed = {name: np.asarray(x) for name, x in feed.items()}
        try:
            results = session.run(None, widened(feed) if wide_session else feed)
        except REFUSALS as refusal:
            raise Rejected from refusal
        if runtime_departs(node.op_type, list(feed.values())):
            feed = widened(feed) if widens else feed
            results = list(
                map(np.asarray, ReferenceEvaluator(model_of(node, feed)).run(None, feed))
            )
        return [y.astype(np.float32) if widens and y.dtype == np.float64 else y for y in results]

    return run


class Reference:
    """The oracle for one node."""

    def __init__(self, node: Any, example: dict[str, Any], rounds: bool, numbers: Any) -> None:
        """With `rounds`, implementations may differ in the last bits of a float."""
        self._node = node
        self._op: str = node.op_type
        self._rounds = rounds and self._op not in CORRECTLY_ROUNDED
        self._numbers = numbers
        is_float32 = all(x.dtype != np.float64 for x in example.values())
        self._run = runner(node, example, widens=self._rounds and is_float32)

    def results(
        self, inputs: dict[str, Interval], literals: set[str], limit: int
    ) -> list[Interval]:
        """Returns the outputs, and rejects the node if one has more than `limit` elements.

        `literals` names the inputs, such as an exponent, that no implementation rounds.
        """
        results = self._run({name: x.array for name, x in inputs.items()})
        require(all(y.size <= limit and y.ndim <= MAX_RANK for y in results))
        radii = [np.zeros(y.shape) for y in results]
        relaxed = {name: self._relaxed(x) for name, x in inputs.items()}
        perturbed = {
            name: self._trials(x, self._rounds and name not in literals, position)
            for position, (name, x) in enumerate(relaxed.items())
            if not x.is_exact or (self._rounds and x.array.dtype.kind == "f")
        }
        has_unbounded = any(np.isinf(x.radius).any() for x in relaxed.values())
        # No trial value shows whether a NaN would win over an infinity, so those are unbounded.
        if self._op in UNSPECIFIED_ON_NAN and has_unbounded:
            radii = [np.where(np.isinf(y), np.inf, 0) for y in results]
        midpoints = {name: x.array for name, x in inputs.items()}
        for arrays in zip(*perturbed.values(), strict=True):
            moved = self._run(midpoints | dict(zip(perturbed, arrays, strict=True)))
            require([y.shape for y in moved] == [y.shape for y in results])
            radii = list(map(np.maximum, radii, map(distance, results, moved)))

        intervals = []
        for y, radius in zip(results, radii, strict=True):
            require(y.dtype.kind == "f" or not radius.any())
            own = self._own_rounding(midpoints, y) if self._rounds and y.dtype.kind == "f" else 0
            intervals.append(Interval(y, np.asarray(radius + own)))
        return intervals

    def _relaxed(self, x: Interval) -> Interval:
        """Makes unbounded the input elements whose effect on this operator is unspecified."""
        if x.array.dtype.kind == "f" and self._op in UNSPECIFIED_ON_NAN:
            return Interval(x.array, np.where(np.isnan(x.array), np.inf, x.radius))
        if x.array.dtype.kind == "f" and self._op in UNSPECIFIED_ON_INFINITY:
            return Interval(x.array, np.where(np.isfinite(x.array), x.radius, np.inf))
        return x

    def _trials(self, x: Interval, is_rounded: bool, position: int) -> Iterator[Any]:
        """Yields perturbed inputs, in opposite pairs since an operator may be flat on one side."""
        shape, dtype = x.array.shape, x.array.dtype
        is_unbounded = np.isinf(x.radius)
        radius = np.where(is_unbounded, 0, x.radius)
        # Backward error: a rounded formula equals the exact one on slightly perturbed inputs.
        rounding = ROUNDING[dtype.name] * magnitude(x.array) if is_rounded else 0
        for index in range(0, len(TRIAL_VALUES), 2):
            # Neighbouring operands first move together, then against each other, then at random.
            planned = {0: 1, 2: (-1) ** position}
            draw = planned.get(index) or self._numbers.uniform(-1, 1, shape)
            # Moves of one size could cancel exactly, as they do in a softmax.
            move = (np.sign(draw) + draw) / 2 * radius + draw * rounding
            yield np.where(is_unbounded, TRIAL_VALUES[index], x.array + move).astype(dtype)
            yield np.where(is_unbounded, TRIAL_VALUES[index + 1], x.array - move).astype(dtype)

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
        if self._op == "Conv":  # Winograd mixes the taps, so small ones share the others' error.
            taps = terms[self._node.input[1]]
            terms[self._node.input[1]] = np.maximum(taps, taps.mean())
        return radius + SUM_ROUNDING[y.dtype.name] * self._run(terms)[0]
