"""Steps for elementwise operators. A discontinuous operator gets only exact inputs."""

import numpy as np
from onnx import helper

from .graph import Graph, Value
from .operands import DTYPES, number, operand
from .reference import require

NONLINEAR = (
    "Sigmoid Tanh Exp Exp Erf Sin Cos Atan Softplus Softsign Elu Selu Gelu Mish LeakyRelu HardSwish"
)


def unary(graph: Graph, x: Value) -> Value:
    return graph.add(
        graph.random.choice(["Neg", "Abs", "Relu", "Identity", "Not", "BitwiseNot"]), x
    )


def nonlinear(graph: Graph, x: Value) -> Value:
    op = graph.random.choice(NONLINEAR.split())
    # A few trials do not find the range of a periodic function over a wide interval.
    require(
        op not in ("Sin", "Cos") or all(np.all(interval.radius < 0.1) for interval in x.intervals)
    )
    return graph.add(op, x, rounds=True)


def of_positive(graph: Graph, x: Value) -> Value:
    require(x.is_float)
    positive = graph.add("Add", graph.add("Abs", x), number(graph, x, 0.5), rounds=True)
    op = graph.random.choice(["Sqrt", "Log", "Reciprocal", "Pow"])
    return graph.add(op, positive, *([operand(graph, x)] if op == "Pow" else []), rounds=True)


def power(graph: Graph, x: Value) -> Value:
    require(x.is_float)
    return graph.add("Pow", x, number(graph, x, graph.random.choice([2, 3])), rounds=True)


def round_or_sign(graph: Graph, x: Value) -> Value:
    require(x.is_exact)
    return graph.add(graph.random.choice(["Floor", "Ceil", "Round", "Sign"]), x)


def arithmetic(graph: Graph, x: Value) -> Value:
    inputs = graph.random.sample([x, operand(graph, x)], 2)
    return graph.add(graph.random.choice(["Add", "Sub", "Mul"]), *inputs, rounds=True)


def variadic(graph: Graph, x: Value) -> Value:
    op = graph.random.choice(["Min", "Max", "Sum"])
    others = [operand(graph, x) for _ in range(graph.random.randint(0, 2))]
    return graph.add(op, x, *others, rounds=op == "Sum")


def divide(graph: Graph, x: Value) -> Value:
    require(x.dtype != np.bool_)
    divisor = operand(graph, x)
    if not divisor.elements.all():
        require(divisor.is_exact)
        is_zero = graph.add("Equal", divisor, number(graph, x, 0))
        divisor = graph.add("Where", is_zero, number(graph, x, 3), divisor)
    if graph.chance(0.6):
        return graph.add("Div", x, divisor, rounds=True)
    require(x.is_exact and divisor.is_exact)
    return graph.add("Mod", x, divisor, fmod=int(x.is_float or graph.chance(0.5)))


def logic(graph: Graph, x: Value) -> Value:
    prefix = "" if x.dtype == np.bool_ else "Bitwise"
    return graph.add(prefix + graph.random.choice(["And", "Or", "Xor"]), x, operand(graph, x))


def compare(graph: Graph, x: Value) -> Value:
    other = operand(graph, x)
    require(x.is_exact and other.is_exact)
    ops = ["Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"]
    return graph.add(graph.random.choice(ops), x, other)


def where(graph: Graph, x: Value) -> Value:
    sides = graph.random.sample([x, operand(graph, x)], 2)
    return graph.add("Where", operand(graph, x, np.bool_), *sides)


def clip(graph: Graph, x: Value) -> Value:
    return graph.add("Clip", x, *(graph.random_weight(x.dtype, []) for _ in range(2)))


def cast(graph: Graph, x: Value) -> Value:
    dtype = np.dtype(graph.random.choice(DTYPES))
    require(x.is_exact or dtype.kind == "f")
    if x.is_float and dtype.kind in "iu":  # ONNX leaves a float that is out of range undefined.
        wide = x.elements.astype(np.float64)
        require(np.all((wide >= np.iinfo(dtype).min) & (wide <= np.iinfo(dtype).max)))
    return graph.add("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype))


STEPS = [
    unary,
    nonlinear,
    nonlinear,
    of_positive,
    power,
    round_or_sign,
    variadic,
    divide,
    logic,
    compare,
    where,
]
STEPS += [clip, cast, cast, *[arithmetic] * 5]
