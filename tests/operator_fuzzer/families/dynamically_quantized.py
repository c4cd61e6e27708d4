"""Operators with 8-bit weights and float results."""

from typing import Any

import numpy as np

from ..case import MICROSOFT, Case, Generator, Given, Random, Stored, between, chance, normal, one_of
from ..integers import byte_type, integers, scale, weights, zero_point

BATCH_AND_SEQUENCE = {0: "batch", 1: "sequence"}


def maybe[T](random: Random, choice: T) -> T | None:
    return choice if chance(random) else None


def dynamic_quantize_mat_mul(random: Random) -> Case:
    batch, m, n, k = between(random, 1, 3), *(between(random, 1, 20) for _ in range(3))
    dtype, per_column = byte_type(random), one_of(random, (), (1,), (n,))
    inputs = [
        Given(normal(random, batch, m, k), BATCH_AND_SEQUENCE),
        Stored(weights(random, dtype, k, n)),
        scale(random, 0.01, *per_column),
        maybe(random, Stored(weights(random, dtype, *per_column))),
        maybe(random, Stored(normal(random, n))),
    ]
    return Case(MICROSOFT, "DynamicQuantizeMatMul", inputs)


def mat_mul_integer_to_float(random: Random) -> Case:
    batch, m, n, k = between(random, 1, 3), *(between(random, 1, 20) for _ in range(3))
    dtype = byte_type(random)
    weight_type = byte_type(random) if dtype == np.uint8 else dtype
    per_column = one_of(random, (), (1,), (n,))
    # The optimiser may write the scales in either order.
    scales = [scale(random, 0.02), scale(random, 0.01, *per_column)][:: one_of(random, 1, -1)]
    inputs = [
        Given(integers(random, dtype, batch, m, k), BATCH_AND_SEQUENCE),
        Stored(weights(random, weight_type, *one_of(random, (), (1,)), k, n)),
        *scales,
        maybe(random, zero_point(random, dtype)),
        maybe(random, Stored(weights(random, weight_type))),
        maybe(random, Stored(normal(random, n))),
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
        return maybe(random, Given(normal(random, directions, batch, hidden), {1: "batch"}))

    lengths = Given(random.integers(1, steps + 1, batch, np.int32), {0: "batch"})
    has_lengths = chance(random, 0.25)
    inputs = [
        Given(normal(random, steps, batch, size), {0: "steps", 1: "batch"}),
        Stored(weights(random, dtype, directions, size, 4 * hidden)),
        Stored(weights(random, dtype, directions, hidden, 4 * hidden)),
        maybe(random, Stored(normal(random, directions, 8 * hidden, scale=0.3))),
        lengths if has_lengths else None,
        state(),
        state(),
        maybe(random, Stored(normal(random, directions, 3 * hidden, scale=0.3))),
        *parameters(),
        *parameters(),
    ]
    attributes: dict[str, Any] = {
        "activations": maybe(random, ["Sigmoid", "Softsign", "Tanh"] * directions),
        "clip": maybe(random, 1.5),
        "direction": direction,
        "hidden_size": hidden,
        "input_forget": between(random, 0, 1),
    }
    outputs = one_of(random, (True,), (True, True, True), (False, True), (False, False, True))
    # No schema says whether sequences that have ended count towards the range that is quantised,
    # so with lengths the results agree only to about one step of the quantisation.
    atol = 0.02 if has_lengths else 1e-5
    return Case(MICROSOFT, "DynamicQuantizeLSTM", inputs, attributes, outputs, atol=atol)


GENERATORS: dict[str, Generator] = {
    "DynamicQuantizeLSTM": dynamic_quantize_lstm,
    "DynamicQuantizeMatMul": dynamic_quantize_mat_mul,
    "MatMulIntegerToFloat": mat_mul_integer_to_float,
}
