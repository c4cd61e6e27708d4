"""Operators from quantised tensors to quantised tensors."""

from functools import partial
from typing import Any

import numpy as np

from ..case import (
    MICROSOFT,
    Case,
    Generator,
    Given,
    Random,
    Stored,
    between,
    chance,
    normal,
    one_of,
)
from ..floats import Input
from ..integers import byte_type, integers, scale, weights, zero_point

Inputs = list[Input]


def extents(random: Random, low: int, high: int) -> list[int]:
    return [between(random, 1, 6) for _ in range(between(random, low, high))]


def broadcastable(random: Random, shape: list[int]) -> list[int]:
    return [one_of(random, n, n, 1) for n in shape[between(random, 0, len(shape)) :]]


def parameters(random: Random, dtype: Any, typical: float, *, may_omit: bool = False) -> Inputs:
    """Each of ONNX Runtime's kernels does without only some of its optional zero points."""
    is_omitted = may_omit and chance(random, 0.2)
    return [scale(random, typical), None if is_omitted else zero_point(random, dtype)]


def quantized(random: Random, dtype: Any, shape: list[int], *, may_omit: bool = False) -> Inputs:
    tensor = Given(integers(random, dtype, *shape), {0: f"n{shape[0]}"} if shape else {})
    return [tensor, *parameters(random, dtype, 0.02, may_omit=may_omit)]


def rounding(operator: str, inputs: Inputs, attributes: dict[str, Any] | None = None) -> Case:
    """ONNX Runtime orders its float arithmetic differently, so a near tie may round either way."""
    return Case(MICROSOFT, operator, inputs, attributes or {}, steps=1)


def binary(operator: str, random: Random) -> Case:
    dtype, shape = byte_type(random), extents(random, 1, 4)
    shapes = [shape, broadcastable(random, shape)][:: one_of(random, 1, -1)]
    inputs = [x for each in shapes for x in quantized(random, dtype, each)]
    return rounding(operator, inputs + parameters(random, dtype, 0.04, may_omit=True))


def activation(operator: str, random: Random) -> Case:
    dtype = byte_type(random)
    inputs = quantized(random, dtype, extents(random, 1, 4), may_omit=True)
    alpha = one_of(random, None, 0.3, -1.5) if operator == "QLinearLeakyRelu" else None
    return rounding(operator, inputs + parameters(random, dtype, 0.01), {"alpha": alpha})


def where(random: Random) -> Case:
    dtype, shape = byte_type(random), extents(random, 1, 4)
    inputs: Inputs = [Given(np.asarray(random.random(broadcastable(random, shape)) < 0.5))]
    inputs += quantized(random, dtype, shape) + quantized(
        random, dtype, broadcastable(random, shape)
    )
    return rounding("QLinearWhere", inputs + parameters(random, dtype, 0.02))


def concat(random: Random) -> Case:
    dtype, shape = byte_type(random), extents(random, 1, 4)
    axis = between(random, -len(shape), len(shape) - 1)
    inputs = parameters(random, dtype, 0.02)
    for _ in range(between(random, 1, 4)):
        shape[axis] = between(random, 1, 5)
        inputs += quantized(random, dtype, shape)
    return rounding("QLinearConcat", inputs, {"axis": axis})


def softmax(random: Random) -> Case:
    dtype = byte_type(random)
    shape = [n + 1 for n in extents(random, 2, 4)]
    inputs = quantized(random, dtype, shape, may_omit=True)
    # The quantiser always gives probabilities this scale and zero point.
    inputs += [
        Stored(np.asarray(1 / 256, np.float32)),
        Stored(np.asarray(np.iinfo(dtype).min, dtype)),
    ]
    axis = one_of(random, None, between(random, -len(shape), len(shape) - 1))
    return rounding("QLinearSoftmax", inputs, {"axis": axis, "opset": one_of(random, 11, 13)})


def image(random: Random, channels: int, rank: int, is_channels_last: bool) -> list[int]:
    spatial = [between(random, 5, 9) for _ in range(rank)]
    return [
        between(random, 1, 2),
        *([*spatial, channels] if is_channels_last else [channels, *spatial]),
    ]


def window(random: Random, rank: int) -> dict[str, Any]:
    taps = [between(random, 1, 3) for _ in range(rank)]
    attributes: dict[str, Any] = {
        "kernel_shape": taps,
        "strides": [between(random, 1, n) for n in taps],
    }
    if chance(random, 0.3):
        return attributes | {"auto_pad": one_of(random, "SAME_UPPER", "SAME_LOWER", "VALID")}
    return attributes | {"pads": [between(random, 0, n - 1) for n in taps * 2]}


def pool_window(random: Random, rank: int) -> dict[str, Any]:
    attributes = window(random, rank)
    return attributes | {"ceil_mode": between(random, 0, 1) if "pads" in attributes else None}


def average_pool(random: Random) -> Case:
    dtype, rank, is_last = byte_type(random), between(random, 1, 3), chance(random)
    shape = image(random, between(random, 1, 5), rank, is_last)
    inputs = quantized(random, dtype, shape)
    inputs += parameters(random, dtype, 0.02, may_omit=True)
    attributes = {"channels_last": int(is_last), "count_include_pad": between(random, 0, 1)}
    attributes |= pool_window(random, rank)
    # ONNX Runtime counts what ceil_mode adds as padding here, unlike in its own AveragePool.
    if attributes["ceil_mode"]:
        attributes["count_include_pad"] = 0
    return rounding("QLinearAveragePool", inputs, attributes)


def global_average_pool(random: Random) -> Case:
    dtype, is_last = byte_type(random), chance(random)
    shape = image(random, between(random, 1, 20), between(random, 1, 3), is_last)
    inputs = quantized(random, dtype, shape) + parameters(random, dtype, 0.01)
    return rounding("QLinearGlobalAveragePool", inputs, {"channels_last": int(is_last)})


def max_pool(random: Random) -> Case:
    rank = between(random, 1, 3)
    shape = image(random, between(random, 1, 20), rank, is_channels_last=True)
    x = Given(integers(random, byte_type(random), *shape), {0: "batch"})
    return Case(MICROSOFT, "NhwcMaxPool", [x], pool_window(random, rank))


def factor_types(random: Random) -> tuple[Any, Any]:
    return one_of(random, (np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8))


def conv(random: Random) -> Case:
    (dtype, filter_type), rank, is_last = (
        factor_types(random),
        between(random, 1, 2),
        chance(random),
    )
    groups, channels = between(random, 1, 3), between(random, 1, 4)
    outputs = groups * between(random, 1, 4)
    attributes = window(random, rank) | {"channels_last": int(is_last), "group": groups}
    per_filter = one_of(random, (), (outputs,))
    inputs = [
        *quantized(random, dtype, image(random, groups * channels, rank, is_last)),
        Stored(weights(random, filter_type, outputs, channels, *attributes["kernel_shape"])),
        scale(random, 0.01, *per_filter),
        # ONNX Runtime wants all filters to have the same zero point.
        Stored(np.full(per_filter, weights(random, filter_type))),
        *parameters(random, dtype, 0.05),
        Stored(random.integers(-5000, 5000, outputs, np.int32)) if chance(random) else None,
    ]
    return rounding("QLinearConv", inputs, attributes)


def gemm(random: Random) -> Case:
    dtype, weight_type = factor_types(random)
    m, n, k = (between(random, 1, 20) for _ in range(3))
    transposes_a, transposes_b = between(random, 0, 1), between(random, 0, 1)
    per_column = one_of(random, (), (n,))
    bias = np.asarray(random.integers(-5000, 5000, broadcastable(random, [m, n]), np.int32))
    inputs = [
        *quantized(random, dtype, [k, m] if transposes_a else [m, k]),
        Stored(weights(random, weight_type, *([n, k] if transposes_b else [k, n]))),
        scale(random, 0.01, *per_column),
        Stored(weights(random, weight_type, *per_column)),
        Stored(bias) if chance(random) else None,
        *(parameters(random, dtype, 0.05) if chance(random) else []),
    ]
    alpha = one_of(random, None, 0.5)
    return rounding(
        "QGemm", inputs, {"alpha": alpha, "transA": transposes_a, "transB": transposes_b}
    )


def conversion(operator: str, random: Random) -> Case:
    dtype = one_of(random, np.uint8, np.int8, np.uint16, np.int16)
    shape = extents(random, 1, 4)
    axis = one_of(random, None, between(random, -len(shape), len(shape) - 1))
    per_axis = () if axis is None else (shape[axis],)
    x = normal(random, *shape) if operator == "QuantizeLinear" else integers(random, dtype, *shape)
    inputs: Inputs = [
        Given(x),
        scale(random, 0.02, *per_axis),
        zero_point(random, dtype, *per_axis),
    ]
    return rounding(operator, inputs, {"axis": axis})


GENERATORS: dict[str, Generator] = {
    "DequantizeLinear": partial(conversion, "DequantizeLinear"),
    "NhwcMaxPool": max_pool,
    "QGemm": gemm,
    "QLinearAdd": partial(binary, "QLinearAdd"),
    "QLinearAveragePool": average_pool,
    "QLinearConcat": concat,
    "QLinearConv": conv,
    "QLinearGlobalAveragePool": global_average_pool,
    "QLinearLeakyRelu": partial(activation, "QLinearLeakyRelu"),
    "QLinearMul": partial(binary, "QLinearMul"),
    "QLinearSigmoid": partial(activation, "QLinearSigmoid"),
    "QLinearSoftmax": softmax,
    "QLinearWhere": where,
    "QuantizeLinear": partial(conversion, "QuantizeLinear"),
}
