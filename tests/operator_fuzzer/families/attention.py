"""ONNX Runtime's attention operators, and its encodings of positions."""

from fractions import Fraction
from typing import Any

import numpy as np

from ..case import Case, Generator, Given, Random, Stored, between, chance, one_of
from ..floats import Floats, Input

LOWEST = float(np.finfo(np.float32).min)
CACHE = ("batch", "", "past")


def mask_of(draw: Floats, batch: int, queries: int, keys: int, *, has_starts: bool) -> Given:
    """Some queries see no key at all."""
    random = draw.random
    ends = random.integers(0, keys + 2, batch)
    forms = [
        (ends, ["batch"]),
        (np.concatenate([ends, random.integers(0, keys + 1, 2 * batch + 2)]), ["mask"]),
        (random.integers(-1, 3, (batch, keys)), ["batch", "total"]),
        (random.integers(0, 2, (batch, queries, keys)), ["batch", "sequence", "total"]),
    ]
    if has_starts:
        forms.append((np.concatenate([ends, random.integers(0, keys, batch)]), ["mask"]))
    array, names = one_of(random, *forms)
    return draw.named(array.astype(np.int32), *names)


def bias_of(draw: Floats, batch: int, heads: int, queries: int, keys: int) -> Given | None:
    shape = one_of(draw.random, 1, batch), one_of(draw.random, 1, heads), queries, keys
    return draw.maybe(draw.given(*shape, names=("bias", "", "sequence", "total")), 0.4)


def masking(random: Random, heads: int) -> dict[str, Any]:
    return {
        "num_heads": heads,
        "unidirectional": one_of(random, None, 0, 1, 1),
        "scale": one_of(random, None, 0.0, 0.3),
        "mask_filter_value": one_of(random, None, None, -2.0, LOWEST, LOWEST),
    }


def masked_case(draw: Floats, operator: str, inputs: list[Input], mask: Input, **rest: Any) -> Case:
    if mask and rest["attributes"]["mask_filter_value"] is None:
        # Floats near -10000 lie 1e-3 apart, which rounds the scores of a query that sees no key.
        rest |= {"atol": 4e-3}
    return draw.case(operator, inputs, **rest)


def attention(random: Random) -> Case:
    draw = Floats.of(random)
    batch, sequence, heads, size, inner = (between(random, 1, top) for top in (3, 6, 3, 9, 12))
    has_past, has_present = one_of(random, (True, True), (False, True), (False, False))
    past = between(random, 0, 5) if has_past else 0
    sizes = [heads * size] * 2 + [heads * (size if has_present else between(random, 1, 9))]
    mask = draw.maybe(mask_of(draw, batch, sequence, past + sequence, has_starts=True), 0.8)
    state = draw.given(2, batch, heads, past, size, names=("", *CACHE))
    inputs: list[Input] = [
        draw.given(batch, sequence, inner),
        draw.stored(inner, sum(sizes), scale=inner**-0.5),
        draw.maybe(draw.stored(sum(sizes)), 0.8),
        mask,
        state if has_past else None,
        None if has_past else bias_of(draw, batch, heads, sequence, sequence),
    ]
    attributes = masking(random, heads)
    attributes["qkv_hidden_sizes"] = draw.maybe(sizes) if len(set(sizes)) == 1 else sizes
    outputs = (True, has_present)
    return masked_case(draw, "Attention", inputs, mask, attributes=attributes, outputs=outputs)


def packed_attention(draw: Floats, batch: int, sequence: int, heads: int, size: int) -> Case:
    """The CPU has no kernel for packed projections, so ONNX Runtime is given them unpacked."""
    if chance(draw.random):
        packed: list[Input] = [draw.given(batch, sequence, heads, 3, size), None]
        text, source, members = "", "x0", "qkv"
    else:
        keys = draw.given(batch, between(draw.random, 1, 6), heads, 2, size, names=("batch", "k"))
        packed = [draw.given(batch, sequence, heads * size), keys]
        text, source, members = "q = Identity(x0)", "x1", "kv"
    text += " rows = Constant<value_ints=[0, 0, -1]>()"
    for index, name in enumerate(members):
        text += f" i{name} = Constant<value_int={index}>()"
        text += f" h{name} = Gather<axis=3>({source}, i{name}) {name} = Reshape(h{name}, rows)"
    bias = draw.maybe(draw.stored(3 * heads * size))
    text += f" y0 = com.microsoft.MultiHeadAttention<num_heads={heads}>"
    text += "(q, k, v, x3)" if bias else "(q, k, v)"
    inputs = [*packed, None, bias]
    return draw.case("MultiHeadAttention", inputs, {"num_heads": heads}, equivalent=text)


def multi_head_attention(random: Random) -> Case:
    draw = Floats.of(random)
    batch, sequence, heads, size = (between(random, 1, top) for top in (3, 5, 3, 9))
    form = one_of(random, "plain", "plain", "cached", "growing", "growing", "buffer", "packed")
    if form == "packed":
        return packed_attention(draw, batch, sequence, heads, size)
    attributes = masking(random, heads)
    has_past = form in ("growing", "buffer")
    is_bounded = attributes["unidirectional"] and sequence > 1
    new = sequence if has_past else between(random, 1, sequence if is_bounded else 7)
    past = between(random, 0, 5) if has_past else 0
    value_size = between(random, 1, 9) if form == "plain" else size
    keys: list[Input] = [
        draw.given(batch, heads, new, width, names=("batch", "", "new"))
        if form == "cached"
        else draw.given(batch, new, heads * width, names=("batch", "new"))
        for width in (size, value_size)
    ]
    capacity = past + new + between(random, 0, 3) if form == "buffer" else past
    mask = draw.maybe(mask_of(draw, batch, sequence, past + new, has_starts=False), 0.7)
    inputs: list[Input] = [
        draw.given(batch, sequence, heads * size),
        *keys,
        draw.maybe(draw.stored(heads * (2 * size + value_size))),
        mask,
        bias_of(draw, batch, heads, sequence, past + new),
        *(
            draw.given(batch, heads, capacity, size, names=CACHE) if has_past else None
            for _ in "kv"
        ),
        Given(np.array([past], np.int32)) if form == "buffer" else None,
    ]
    has_present = has_past or chance(random)
    has_scores = draw.dtype == np.float32 and chance(random, 0.3)
    return masked_case(
        draw,
        "MultiHeadAttention",
        inputs,
        mask,
        attributes=attributes,
        outputs=(True, has_present, has_present, has_scores),
        output_types={3: draw.dtype},
    )


def rotary_tables(draw: Floats, positions: int, pairs: int) -> list[Input]:
    angles = draw.random.uniform(0, 2 * np.pi, (positions, pairs))
    return [Stored(function(angles).astype(draw.dtype)) for function in (np.cos, np.sin)]


def group_query_attention(random: Random) -> Case:
    draw = Floats.of(random)
    step = one_of(random, "prompt", "token", "chunk")
    batch = 1 if step == "chunk" else between(random, 1, 3)
    sequence = 1 if step == "token" else between(random, 1, 6)
    total = sequence + (0 if step == "prompt" else between(random, 1, 6))
    rotates, is_causal = chance(random, 0.7), chance(random, 0.8)
    window = one_of(random, None, -1, 1, 2, 4) if is_causal else None
    # ONNX Runtime's kernels disagree on what a prompt's padding sees through a window.
    is_padded = step == "prompt" and window in (None, -1)
    lengths = random.integers(1 if is_padded else sequence, total + 1, batch)
    lengths[between(random, 0, batch - 1)] = total
    key_heads, size = between(random, 1, 3), one_of(random, 16, 32)
    heads = key_heads * between(random, 1, 3)

    form = one_of(random, "packed", "packed", "apart", "apart", "shared")
    if form == "packed":
        projections: list[Input] = [draw.given(batch, sequence, (heads + 2 * key_heads) * size)]
        projections += [None, None]
    else:
        new, names = (0, ("batch",)) if form == "shared" else (sequence, ("batch", "sequence"))
        projections = [draw.given(batch, sequence, heads * size)]
        projections += [draw.given(batch, new, key_heads * size, names=names) for _ in "kv"]
    is_buffer = form == "shared" or chance(random)
    capacity = total + between(random, 0, 3) if is_buffer else total - sequence
    has_past = capacity > 0 or chance(random)
    ids = draw.named(random.integers(0, 8, (batch, sequence)), "batch", "sequence")
    inputs: list[Input] = [
        *projections,
        *(
            draw.given(batch, key_heads, capacity, size, names=CACHE) if has_past else None
            for _ in "kv"
        ),
        draw.named((lengths - 1).astype(np.int32), "batch"),
        Given(np.full(one_of(random, (), (1,)), total, np.int32)),
        *(rotary_tables(draw, 16, one_of(random, 8, size // 2)) if rotates else [None, None]),
        draw.maybe(ids, 0.3) if rotates else None,
        bias_of(draw, batch, heads, sequence, total),
        draw.maybe(draw.stored(heads), 0.3),
    ]
    attributes = {
        "num_heads": heads,
        "kv_num_heads": key_heads,
        "scale": one_of(random, None, 0.0, 0.2),
        "softcap": one_of(random, None, 0.0, 1.5),
        "causal": draw.maybe(1) if is_causal else 0,
        "local_window_size": window,
        "do_rotary": int(rotates),
        "rotary_interleaved": one_of(random, None, 0, 1),
        "smooth_softmax": one_of(random, None, -1, 0, 1),
    }
    return draw.case("GroupQueryAttention", inputs, attributes, outputs=(True, True, True))


def rotary_embedding(random: Random) -> Case:
    draw = Floats.of(random)
    batch, sequence, heads, pairs = (between(random, 1, top) for top in (3, 6, 3, 9))
    size = 2 * pairs + one_of(random, 0, 0, 2, 6)
    is_stated = size > 2 * pairs or chance(random)
    x = one_of(
        random,
        draw.given(batch, sequence, heads * size),
        draw.given(batch, heads, sequence, size, names=("batch", "", "sequence")),
    )
    positions = one_of(
        random,
        Given(random.integers(0, 6, 1)),
        draw.named(random.integers(0, 12, (batch, sequence)), "batch", "sequence"),
    )
    attributes = {
        "interleaved": one_of(random, None, 0, 1, 1),
        "num_heads": heads if is_stated else one_of(random, None, 0, heads),
        "rotary_embedding_dim": 2 * pairs if is_stated else draw.maybe(0),
    }
    return draw.case("RotaryEmbedding", [x, positions, *rotary_tables(draw, 12, pairs)], attributes)


def relative_position_bias(random: Random) -> Case:
    """The CPU has no kernel for this, so ONNX Runtime looks up buckets that are found exactly."""
    draw = Floats.of(random)
    heads, length, rows = between(random, 1, 3), between(random, 1, 70), one_of(random, 6, 8, 32)
    is_bidirectional, max_distance = between(random, 0, 1), one_of(random, 20, 32, 128)
    each_way = rows // 2 if is_bidirectional else rows
    singles = each_way // 2
    others = each_way - singles

    def bucket(ahead: int) -> int:
        reach = Fraction(abs(ahead), singles) ** others
        edges = sum(reach >= Fraction(max_distance, singles) ** k for k in range(1, others))
        return (
            min(abs(ahead), singles) + edges + (each_way if is_bidirectional and ahead > 0 else 0)
        )

    found = {ahead: bucket(ahead) for ahead in range(-length, length)}
    buckets = ", ".join(str(found[k - q]) for q in range(length) for k in range(length))
    text = f"buckets = Constant<value=int64[{length}, {length}] {{{buckets}}}>() "
    text += f"shape = Constant<value_ints=[1, {heads}, {rows}]>() "
    text += "table = Reshape(x0, shape) y0 = Gather<axis=2>(table, buckets)"
    inputs: list[Input] = [draw.stored(rows, heads), *(Given(np.array(length)) for _ in "qk")]
    attributes = {"is_bidirectional": is_bidirectional, "max_distance": max_distance}
    return draw.case("RelativePositionBias", inputs, attributes, equivalent=text)


GENERATORS: dict[str, Generator] = {
    "Attention": attention,
    "GroupQueryAttention": group_query_attention,
    "MultiHeadAttention": multi_head_attention,
    "RelativePositionBias": relative_position_bias,
    "RotaryEmbedding": rotary_embedding,
}
