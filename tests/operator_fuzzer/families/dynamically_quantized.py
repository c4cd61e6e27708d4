"""Operators with 8-bit weights and float results."""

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
from ..floats import Floats, Input
from ..integers import byte_type, integers, scale, weights, zero_point
from .attention import CACHE, mask_of, masked_case, masking

BATCH_AND_SEQUENCE = {0: "batch", 1: "sequence"}


def dynamic_quantize_mat_mul(random: Random) -> Case:
    batch, m, n, k = between(random, 1, 3), *(between(random, 1, 20) for _ in range(3))
    dtype, per_column = byte_type(random), one_of(random, (), (1,), (n,))
    inputs: list[Input] = [
        Given(normal(random, batch, m, k), BATCH_AND_SEQUENCE),
        Stored(weights(random, dtype, k, n)),
        scale(random, 0.01, *per_column),
        one_of(random, None, Stored(weights(random, dtype, *per_column))),
        one_of(random, None, Stored(normal(random, n))),
    ]
    return Case(MICROSOFT, "DynamicQuantizeMatMul", inputs)


def mat_mul_integer_to_float(random: Random) -> Case:
    batch, m, n, k = between(random, 1, 3), *(between(random, 1, 20) for _ in range(3))
    dtype = byte_type(random)
    weight_type = byte_type(random) if dtype == np.uint8 else dtype
    per_column = one_of(random, (), (1,), (n,))
    # The optimiser may write the scales in either order.
    scales = [scale(random, 0.02), scale(random, 0.01, *per_column)][:: one_of(random, 1, -1)]
    # For a stack of weights, ONNX Runtime would apply a vector of scales to the bias too.
    stack = () if per_column else one_of(random, (), (1,), (batch,))
    inputs = [
        Given(integers(random, dtype, batch, m, k), BATCH_AND_SEQUENCE),
        Stored(weights(random, weight_type, *stack, k, n)),
        *scales,
        one_of(random, None, zero_point(random, dtype)),
        one_of(random, None, Stored(weights(random, weight_type))),
        one_of(random, None, Stored(normal(random, n))),
    ]
    return Case(MICROSOFT, "MatMulIntegerToFloat", inputs)


def dynamic_quantize_lstm(random: Random) -> Case:
    steps, batch, size, hidden = (between(random, 1, most) for most in (4, 3, 9, 6))
    direction = one_of(random, "forward", "reverse", "bidirectional")
    directions = 2 if direction == "bidirectional" else 1
    dtype = byte_type(random)

    def parameters() -> list[Stored]:
        shape = one_of(random, (directions,), (directions, 4 * hidden))
        # ONNX Runtime wants one zero point for all columns, which is 0 for int8.
        middle = between(random, 55, 70) if dtype == np.uint8 else 0
        return [scale(random, 0.005, *shape), Stored(np.full(shape, middle, dtype))]

    def state() -> Given | None:
        return one_of(random, None, Given(normal(random, directions, batch, hidden), {1: "batch"}))

    lengths = Given(random.integers(1, steps + 1, batch, np.int32), {0: "batch"})
    has_lengths = chance(random, 0.25)
    inputs = [
        Given(normal(random, steps, batch, size), {0: "steps", 1: "batch"}),
        Stored(weights(random, dtype, directions, size, 4 * hidden)),
        Stored(weights(random, dtype, directions, hidden, 4 * hidden)),
        one_of(random, None, Stored(normal(random, directions, 8 * hidden, scale=0.3))),
        lengths if has_lengths else None,
        state(),
        state(),
        one_of(random, None, Stored(normal(random, directions, 3 * hidden, scale=0.3))),
        *parameters(),
        *parameters(),
    ]
    attributes: dict[str, Any] = {
        "activations": one_of(random, None, ["Sigmoid", "Softsign", "Tanh"] * directions),
        "clip": one_of(random, None, 1.5),
        "direction": direction,
        "hidden_size": hidden,
        "input_forget": between(random, 0, 1),
    }
    outputs = one_of(random, (True,), (True, True, True), (False, True), (False, False, True))
    # No schema says whether sequences that have ended count towards the range that is quantised,
    # so with lengths the results agree only to about one step of the quantisation.
    atol = 0.02 if has_lengths else 1e-5
    return Case(MICROSOFT, "DynamicQuantizeLSTM", inputs, attributes, outputs, atol=atol)


def attention(random: Random) -> Case:
    draw = Floats(random, np.dtype(np.float32))
    batch, sequence, heads, size, inner = (between(random, 1, top) for top in (3, 6, 3, 9, 12))
    has_past, has_present = one_of(random, (True, True), (False, True), (False, False))
    past, columns = between(random, 0, 5) if has_past else 0, 3 * heads * size
    dtype, per_column = byte_type(random), one_of(random, (), (columns,))
    mask = draw.maybe(mask_of(draw, batch, sequence, past + sequence, has_starts=True), 0.8)
    inputs: list[Input] = [
        Given(integers(random, np.uint8, batch, sequence, inner), BATCH_AND_SEQUENCE),
        Stored(weights(random, dtype, inner, columns)),
        draw.stored(columns),
        scale(random, 0.01),
        scale(random, 0.005, *per_column),
        mask,
        one_of(random, None, zero_point(random, np.uint8)),
        one_of(random, None, Stored(weights(random, dtype, *per_column))),
        draw.given(2, batch, heads, past, size, names=("", *CACHE)) if has_past else None,
    ]
    attributes, outputs = masking(random, heads), (True, has_present)
    return masked_case(draw, "QAttention", inputs, mask, attributes=attributes, outputs=outputs)


def embed_layer_normalization(random: Random) -> Case:
    batch, sequence, hidden = between(random, 1, 3), between(random, 1, 6), between(random, 4, 40)
    dtype, has_segments = byte_type(random), chance(random)

    def ids(count: int) -> Given:
        return Given(random.integers(0, count, (batch, sequence), np.int32), BATCH_AND_SEQUENCE)

    segments = (2, hidden) if has_segments else None
    shapes = [(11, hidden), (7, hidden), segments, (hidden,), (hidden,)]
    inputs = [
        ids(11),
        ids(2) if has_segments else None,
        *(Stored(integers(random, dtype, *shape)) if shape else None for shape in shapes),
        one_of(random, None, ids(2)),
        *(scale(random, 0.01) if shape else None for shape in shapes),
        *(zero_point(random, dtype) if shape else None for shape in shapes),
    ]
    attributes = {"epsilon": one_of(random, None, 0.1)}
    return Case(MICROSOFT, "QEmbedLayerNormalization", inputs, attributes, (True, True))


GENERATORS: dict[str, Generator] = {
    "DynamicQuantizeLSTM": dynamic_quantize_lstm,
    "DynamicQuantizeMatMul": dynamic_quantize_mat_mul,
    "MatMulIntegerToFloat": mat_mul_integer_to_float,
    "QAttention": attention,
    "QEmbedLayerNormalization": embed_layer_normalization,
}
