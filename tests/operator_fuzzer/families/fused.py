"""The activations, products and convolutions that ONNX Runtime fuses, and its mixture of experts."""

from functools import partial
from typing import Any

from ..case import Case, Generator, Random, between, chance, one_of
from ..floats import Floats, Input

# The activations that may follow a Gemm, with their attributes.
AFTER_GEMM: dict[str, dict[str, float]] = {
    "Elu": {"alpha": 0.7},
    "HardSigmoid": {"alpha": 0.3, "beta": 0.4},
    "LeakyRelu": {"alpha": 0.2},
    "Selu": {"alpha": 1.5, "gamma": 1.1},
    "ThresholdedRelu": {"alpha": 0.5},
} | {name: {} for name in ("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh")}
AFTER_CONV: dict[str | None, list[float] | None] = {
    "Clip": [-0.5, 1.0],
    "HardSigmoid": [0.3, 0.4],
    "LeakyRelu": [0.2],
    **dict.fromkeys((None, "HardSwish", "Relu", "Sigmoid", "Tanh")),
}


def rows(draw: Floats) -> tuple[int, int, int]:
    return between(draw.random, 1, 3), between(draw.random, 1, 5), between(draw.random, 1, 20)


def gelu(operator: str, random: Random) -> Case:
    draw = Floats.of(random)
    shape = rows(draw)
    has_bias = operator == "BiasGelu" or (operator == "FastGelu" and chance(random))
    inputs: list[Input] = [draw.given(*shape), draw.stored(shape[-1]) if has_bias else None]
    alpha = one_of(random, None, 1.0, -0.5) if operator == "QuickGelu" else None
    return draw.case(operator, inputs, {"alpha": alpha})


def bias_split_gelu(random: Random) -> Case:
    draw = Floats.of(random)
    batch, sequence, half = rows(draw)
    text = "s = Add(x0, x1) a, b = Split<axis=-1, num_outputs=2>(s) g = Gelu(b) y0 = Mul(a, g)"
    inputs: list[Input] = [draw.given(batch, sequence, 2 * half), draw.stored(2 * half)]
    return draw.case("BiasSplitGelu", inputs, equivalent=text)


def bias_add(random: Random) -> Case:
    draw = Floats.of(random)
    shape = rows(draw)
    inputs: list[Input] = [draw.given(*shape), draw.stored(shape[-1]), draw.given(*shape)]
    return draw.case("BiasAdd", inputs, equivalent="y0 = Sum(x0, x1, x2)")


def gemm_fast_gelu(random: Random) -> Case:
    draw = Floats.of(random)
    shape, columns = rows(draw), between(random, 1, 20)
    bias = draw.maybe(draw.stored(columns))
    text = f"p = MatMul(x0, x1) y0 = com.microsoft.FastGelu(p{', x2' if bias else ''})"
    inputs: list[Input] = [draw.given(*shape), draw.stored(shape[-1], columns, scale=0.3), bias]
    return draw.case("GemmFastGelu", inputs, equivalent=text)


def fused_mat_mul(operator: str, random: Random) -> Case:
    draw = Floats.of(random)
    batch = [between(random, 1, 3) for _ in range(between(random, 0, 2))]
    m, k, n = (between(random, 1, 9) for _ in range(3))
    moves_batches = operator == "FusedMatMul" and len(batch) > 0 and chance(random)
    attributes: dict[str, Any] = {"alpha": one_of(random, None, 1.0, -0.25)}
    inputs: list[Input] = []
    for letter, matrix in (("A", [m, k]), ("B", [k, n])):
        swaps, moves = chance(random), moves_batches and chance(random, 0.7)
        first, last = reversed(matrix) if swaps else matrix
        own = batch if moves_batches else batch[between(random, 0, len(batch)) :]
        shape = [first, *own, last] if moves else [*own, first, last]
        inputs.append(draw.given(*shape, names=(letter,)))
        attributes[f"trans{letter}"] = 1 if swaps else draw.maybe(0)
        attributes[f"transBatch{letter}"] = 1 if moves else None
    return draw.case(operator, inputs, attributes)


def fused_gemm(random: Random) -> Case:
    draw = Floats.of(random)
    m, k, n = (between(random, 1, 9) for _ in range(3))
    swaps_a, swaps_b = between(random, 0, 1), between(random, 0, 1)
    inputs: list[Input] = [
        draw.given(k, m, names=("", "m")) if swaps_a else draw.given(m, k, names=("m",)),
        draw.stored(n, k) if swaps_b else draw.stored(k, n),
        draw.maybe(draw.stored(*one_of(random, (n,), (1, n), (1,))), 0.7),
    ]
    activation = one_of(random, *AFTER_GEMM)
    attributes: dict[str, Any] = {"transA": swaps_a, "transB": swaps_b, "activation": activation}
    attributes |= {"alpha": draw.maybe(0.5), "beta": draw.maybe(-2.0)}
    attributes |= {f"activation_{name}": value for name, value in AFTER_GEMM[activation].items()}
    return draw.case("FusedGemm", inputs, attributes)


def convolution(operator: str, random: Random) -> Case:
    draw = Floats.of(random)
    rank = 2 if operator == "NhwcConv" else between(random, 1, 2)
    batch, groups, depth = (between(random, 1, 3) for _ in range(3))
    channels, outputs = groups * depth, groups * between(random, 1, 4)
    image, window, steps, dilations, before, after = (
        random.integers(low, high + 1, rank)
        for low, high in ((5, 9), (1, 3), (1, 2), (1, 2), (0, 2), (0, 2))
    )
    attributes: dict[str, Any] = {"group": groups, "strides": steps.tolist()}
    attributes |= {"dilations": dilations.tolist(), "pads": before.tolist() + after.tolist()}
    bias = draw.maybe(draw.stored(outputs))
    if operator == "NhwcConv":
        text = "x = Transpose<perm=[0, 3, 1, 2]>(x0) w = Transpose<perm=[0, 3, 1, 2]>(x1) "
        text += f"y = Conv<{', '.join(f'{name}={value}' for name, value in attributes.items())}>"
        text += f"(x, w{', x2' if bias else ''}) y0 = Transpose<perm=[0, 2, 3, 1]>(y)"
        x = draw.given(batch, *image.tolist(), channels, names=("batch", "height"))
        weights = draw.stored(outputs, *window.tolist(), depth, scale=0.3)
        return draw.case(operator, [x, weights, bias], attributes, equivalent=text)
    result = (image + before + after - (window - 1) * dilations - 1) // steps + 1
    inputs: list[Input] = [
        draw.given(batch, channels, *image.tolist(), names=("batch", "", "height")),
        draw.stored(outputs, depth, *window.tolist(), scale=0.3),
        bias,
        draw.maybe(draw.given(batch, outputs, *result.tolist(), names=("batch", "", "rows"))),
    ]
    activation = one_of(random, *AFTER_CONV)
    attributes |= {"activation": activation, "activation_params": AFTER_CONV[activation]}
    return draw.case(operator, inputs, attributes)


def mixture_of_experts(random: Random) -> Case:
    draw = Floats.of(random)
    batch, sequence, hidden = rows(draw)
    experts, inner = between(random, 1, 6), between(random, 1, 12)
    activation = one_of(random, None, "relu", "gelu", "silu", "identity", "swiglu", "swiglu")
    attributes: dict[str, Any] = {"activation_type": activation, "k": between(random, 1, experts)}
    attributes["normalize_routing_weights"] = one_of(random, None, 0, 1)
    if activation == "swiglu":
        attributes |= {"swiglu_fusion": 1, "swiglu_limit": draw.maybe(0.8)}
        attributes |= {"activation_alpha": draw.maybe(1.702), "activation_beta": draw.maybe(1.0)}
    width = 2 * inner if activation == "swiglu" else inner
    tokens = draw.given(batch * sequence, hidden, names=("tokens",))
    inputs: list[Input] = [
        one_of(random, tokens, draw.given(batch, sequence, hidden)),
        draw.given(batch * sequence, experts, names=("tokens",)),
        draw.stored(experts, width, hidden, scale=hidden**-0.5),
        draw.maybe(draw.stored(experts, width)),
        draw.stored(experts, hidden, inner, scale=inner**-0.5),
        draw.maybe(draw.stored(experts, hidden)),
    ]
    return draw.case("MoE", inputs, attributes)


GENERATORS: dict[str, Generator] = {
    "BiasAdd": bias_add,
    "BiasSplitGelu": bias_split_gelu,
    "FusedGemm": fused_gemm,
    "GemmFastGelu": gemm_fast_gelu,
    "MoE": mixture_of_experts,
    **{name: partial(gelu, name) for name in ("BiasGelu", "FastGelu", "Gelu", "QuickGelu")},
    **{name: partial(convolution, name) for name in ("FusedConv", "NhwcConv")},
    **{name: partial(fused_mat_mul, name) for name in ("FusedMatMul", "TransposeMatMul")},
}
