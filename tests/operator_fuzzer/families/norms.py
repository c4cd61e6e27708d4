"""ONNX Runtime's norms, with the embedding that ends in one."""

from functools import partial

import numpy as np

from ..case import Case, Generator, Random, between, chance, one_of
from ..floats import Floats, Input

LAYER_NORMS = ("LayerNormalization", "SimplifiedLayerNormalization")


def epsilon(random: Random) -> dict[str, float | None]:
    return {"epsilon": one_of(random, None, 1e-6, 0.5)}


def layer_normalization(operator: str, random: Random) -> Case:
    draw = Floats.of(random)
    shape = [between(random, 1, 4) for _ in range(between(random, 1, 3))] + [between(random, 4, 20)]
    axis = between(random, 1, len(shape) - 1)
    inputs: list[Input] = [draw.given(*shape, names=("batch",)), draw.stored(*shape[axis:])]
    if operator == "LayerNormalization":
        inputs.append(draw.maybe(draw.stored(*shape[axis:])))
        outputs = [True, chance(random), chance(random)]
    else:  # ONNX Runtime infers a wrong shape for the statistic of several axes.
        outputs = [True, axis == len(shape) - 1 and chance(random)]
    attributes = epsilon(random) | {"axis": one_of(random, axis, axis - len(shape))}
    version = between(random, 11, 16)
    return draw.case(operator, inputs, attributes, "", outputs=tuple(outputs), version=version)


def skip_layer_normalization(operator: str, random: Random) -> Case:
    draw = Floats.of(random)
    batch, sequence, hidden = between(random, 1, 3), between(random, 1, 5), between(random, 4, 40)
    rows = [draw.given(sequence, hidden, names=("sequence",)) for _ in range(2)]
    whole = [draw.given(batch, sequence, hidden) for _ in range(2)]
    one = draw.given(1, sequence, hidden, names=("skips", "sequence"))
    inputs: list[Input] = [
        *one_of(random, rows, whole, whole, [whole[0], one], [whole[0], rows[0]])
    ]
    inputs += [draw.stored(hidden), draw.maybe(draw.stored(hidden))]
    if operator == "SkipLayerNormalization":
        inputs.append(draw.maybe(draw.stored(hidden)))
    outputs = (True, chance(random, 0.3), chance(random, 0.3), chance(random))
    return draw.case(operator, inputs, epsilon(random), outputs=outputs)


def embed_layer_normalization(random: Random) -> Case:
    draw = Floats.of(random)
    batch, sequence, hidden = between(random, 1, 3), between(random, 1, 6), between(random, 4, 40)

    def ids(count: int, rows: int = batch, name: str = "batch") -> Input:
        return draw.named(random.integers(0, count, (rows, sequence), np.int32), name, "sequence")

    has_segments = chance(random)
    inputs: list[Input] = [
        ids(11),
        ids(2) if has_segments else None,
        draw.stored(11, hidden),
        draw.stored(7, hidden),
        draw.stored(2, hidden) if has_segments else None,
        draw.stored(hidden),
        draw.stored(hidden),
        draw.maybe(ids(2), 0.7),
        draw.maybe(ids(7, one_of(random, 1, batch), "positions")),
    ]
    outputs = one_of(random, (True,), (True, True), (True, True, True))
    attributes = epsilon(random) | {"mask_index_type": draw.maybe(1) if outputs[1:] else 0}
    return draw.case("EmbedLayerNormalization", inputs, attributes, outputs=outputs)


def group_norm(operator: str, random: Random) -> Case:
    """The CPU has no kernels for these, so ONNX Runtime runs the standard's GroupNormalization."""
    draw = Floats(random, np.dtype(np.float32))
    batch, height, width, groups = (between(random, low, 4) for low in (1, 2, 2, 1))
    channels = groups * between(random, 1, 4)
    is_last, activation = operator == "SkipGroupNorm" or chance(random), between(random, 0, 1)
    shape = (batch, height, width, channels) if is_last else (batch, channels, height, width)
    names = ("batch", "height") if is_last else ("batch", "", "height")
    inputs: list[Input] = [draw.given(*shape, names=names), *(draw.stored(channels) for _ in "gb")]
    text, outputs = "y1 = Identity(x0)", (True, False)
    if operator == "SkipGroupNorm":
        skip = one_of(random, shape, (batch, 1, 1, channels), (batch, channels))
        bias = draw.maybe(draw.stored(channels))
        inputs += [draw.given(*skip, names=("batch",)), bias]
        spread = "axes = Constant<value_ints=[1, 2]>() skip = Unsqueeze(x3, axes)"
        text = spread if len(skip) == 2 else "skip = Identity(x3)"
        text += " y1 = Sum(x0, skip, x4)" if bias else " y1 = Add(x0, skip)"
        outputs = (True, chance(random))
    into, back = ([0, 3, 1, 2], [0, 2, 3, 1]) if is_last else ([0, 1, 2, 3],) * 2
    attributes = epsilon(random)
    text += f" image = Transpose<perm={into}>(y1) n = GroupNormalization<num_groups={groups}, "
    text += f"epsilon={attributes['epsilon'] or 1e-5:f}>(image, x1, x2) "
    text += "s = Sigmoid(n) y = Mul(n, s)" if activation else "y = Identity(n)"
    text += f" y0 = Transpose<perm={back}>(y)"
    attributes |= {"groups": groups, "activation": activation}
    attributes["channels_last"] = draw.maybe(1) if is_last else 0
    return draw.case(operator, inputs, attributes, outputs=outputs, equivalent=text)


GENERATORS: dict[str, Generator] = {
    "EmbedLayerNormalization": embed_layer_normalization,
    **{name: partial(group_norm, name) for name in ("GroupNorm", "SkipGroupNorm")},
    **{name: partial(layer_normalization, name) for name in LAYER_NORMS},
    **{f"Skip{name}": partial(skip_layer_normalization, f"Skip{name}") for name in LAYER_NORMS},
}
