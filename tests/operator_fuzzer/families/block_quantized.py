"""Products and gathers whose weights alone are quantised, in blocks."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper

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


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def random_bytes(random: Random, *shape: int) -> Any:
    return random.integers(0, 256, shape, dtype=np.uint8)


def weight(random: Random, array: Any) -> Given | Stored:
    """A stored weight is decoded by the compiler, and a given one by a kernel."""
    return Stored(array) if chance(random, 0.8) else Given(array)


def activations(random: Random, depth: int, dtype: Any) -> Given:
    batch = [between(random, 1, 5) for _ in range(between(random, 0, 2))]
    names = dict(enumerate(["batch", "sequence"][: len(batch)]))
    return Given(normal(random, *batch, depth).astype(dtype), names)


def tolerances(dtype: Any) -> dict[str, Any]:
    return {"rtol": 2e-3, "atol": 2e-3} if dtype == np.float16 else {"atol": 1e-4}


def mat_mul_n_bits(random: Random) -> Case:
    bits, block = one_of(random, 2, 4, 4, 8), one_of(random, 16, 32, 64, 128, 256)
    n, k = between(random, 1, 40), between(random, 1, 3) * block
    if chance(random):
        k -= between(random, 1, block - 1)
    blocks = ceil_div(k, block)
    dtype = one_of(random, np.float32, np.float32, np.float16)

    def parameters(array: Any) -> Given | Stored:
        return weight(random, array.reshape(-1) if chance(random, 0.3) else array)

    packed = random_bytes(random, n, ceil_div(blocks * bits, 8))
    floats = random.uniform(0, 2**bits, (n, blocks)).astype(dtype)
    # ONNX Runtime has float zero points for 2 and 4 bits, and groups for 4.
    zero_points = one_of(random, None, packed, packed if bits == 8 else floats)
    groups = random.permutation(np.arange(k, dtype=np.int32) // block)
    # With groups it misreads packed zero points, even where there is only one group.
    may_group = bits == 4 and zero_points is not packed
    inputs = [
        activations(random, k, dtype),
        weight(random, random_bytes(random, n, blocks, block * bits // 8)),
        parameters(normal(random, n, blocks, scale=2**-bits).astype(dtype)),
        None if zero_points is None else parameters(zero_points),
        Stored(groups) if may_group and chance(random, 0.3) else None,
        Stored(normal(random, n).astype(dtype)) if chance(random) else None,
    ]
    # At higher levels ONNX Runtime rounds the activations, in ways that depend on the CPU.
    level = one_of(random, None, 0, 1)
    attributes = {"K": k, "N": n, "bits": bits, "block_size": block, "accuracy_level": level}
    return Case(MICROSOFT, "MatMulNBits", inputs, attributes, **tolerances(dtype))


def mat_mul_bnb4(random: Random) -> Case:
    n, k = between(random, 1, 40), between(random, 1, 70)
    block = one_of(random, 16, 32, 64, 128)
    inputs: list[Input] = [
        activations(random, k, np.float32),
        weight(random, random_bytes(random, ceil_div(n * k, 2))),
        weight(random, abs(normal(random, ceil_div(n * k, block)))),
    ]
    attributes = {
        "K": k,
        "N": n,
        "block_size": block,
        "quant_type": between(random, 0, 1),
        "training_mode": one_of(random, None, 0, 1),
        "transB": one_of(random, None, 1),  # With 0, ONNX Runtime's CPU kernel transposes too.
    }
    return Case(MICROSOFT, "MatMulBnb4", inputs, attributes)


def gather_block_quantized(random: Random) -> Case:
    rank, block = between(random, 2, 3), one_of(random, 16, 32)
    shape = [between(random, 1, 6) for _ in range(rank)]
    element = one_of(random, TensorProto.UINT8, TensorProto.INT4, TensorProto.UINT4)
    is_packed = element == TensorProto.UINT8
    bits = one_of(random, 2, 4, 8) if is_packed else 4
    per_element = 8 // bits if is_packed else 1
    gather_axis = 0 if is_packed else between(random, 0, rank - 1)
    axis = rank - 1 if is_packed else between(random, 0, rank - 1)
    shape[axis] = between(random, 1, 40)
    blocks = ceil_div(shape[axis] * per_element, block)

    def resized(extent: int) -> list[int]:
        return [*shape[:axis], extent, *shape[axis + 1 :]]

    def codes(extents: list[int]) -> Stored:
        low, high = {TensorProto.INT4: (-8, 8), TensorProto.UINT4: (0, 16)}.get(element, (0, 256))
        numbers = random.integers(low, high, extents)
        return Stored(numbers.astype(helper.tensor_dtype_to_np_dtype(element)))

    reach = shape[gather_axis] + 1  # A few indices are out of range.
    lists = [between(random, 1, 4) for _ in range(between(random, 0, 2))]
    indices = random.integers(-reach, reach, lists).astype(one_of(random, np.int32, np.int64))
    dtype = one_of(random, np.float32, np.float16)
    inputs: list[Input] = [
        codes(shape),
        Given(indices, dict(enumerate(["batch", "sequence"][: len(lists)]))),
        Stored(normal(random, *resized(blocks)).astype(dtype)),
        codes(resized(ceil_div(blocks, per_element))) if chance(random) else None,
    ]
    attributes = {
        "bits": bits,
        "block_size": block,
        "gather_axis": gather_axis,
        "quantize_axis": axis - one_of(random, 0, rank),
    }
    return Case(MICROSOFT, "GatherBlockQuantized", inputs, attributes, **tolerances(dtype))


def quantized_experts(random: Random) -> Case:
    experts, tokens, hidden, inner = (
        between(random, 1, 4),
        between(random, 1, 6),
        32,
        one_of(random, 32, 64),
    )
    bits = one_of(random, 2, 4, 8)
    # With blocks, ONNX Runtime rounds the activations of 2-bit and 8-bit experts on some CPUs.
    block = one_of(random, None, 16, 32) if bits == 4 else None
    has_zero_points = chance(random)

    def layer(rows: int, depth: int) -> tuple[list[Input], Stored | None]:
        shape = [experts, rows, depth // block] if block else [experts, rows]
        zero_points = random_bytes(random, *shape[:-1], ceil_div(shape[-1] * bits, 8))
        return [
            Stored(random_bytes(random, experts, rows, depth * bits // 8)),
            Stored(abs(normal(random, *shape, scale=2**-bits / 2))),
            Stored(normal(random, experts, rows)) if chance(random) else None,
        ], Stored(zero_points) if has_zero_points else None

    (first, first_zeros), (second, second_zeros) = layer(2 * inner, hidden), layer(hidden, inner)
    routed = [Given(normal(random, tokens, width), {0: "tokens"}) for width in (hidden, experts)]
    inputs = [*routed, *first, *second, None, None, None, first_zeros, second_zeros]
    attributes = {
        "activation_alpha": one_of(random, None, 1.702),
        "activation_beta": one_of(random, None, 1.0),
        "activation_type": "swiglu",  # It is the only one that ONNX Runtime has for the CPU.
        "block_size": block,
        "expert_weight_bits": bits,
        "k": between(random, 1, experts),
        "normalize_routing_weights": 1,  # With 0, ONNX Runtime's CPU kernel normalises too.
        "swiglu_fusion": 1,
        "swiglu_limit": one_of(random, None, 0.8),
    }
    return Case(MICROSOFT, "QMoE", inputs, attributes, atol=1e-4)


GENERATORS: dict[str, Generator] = {
    "GatherBlockQuantized": gather_block_quantized,
    "MatMulBnb4": mat_mul_bnb4,
    "MatMulNBits": mat_mul_n_bits,
    "QMoE": quantized_experts,
}
