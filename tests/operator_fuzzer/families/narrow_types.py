"""Casting, quantising and packing. ONNX Runtime lacks many of the types and all of the packing."""

from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

from ..case import Case, Generator, Given, Random, Stored, between, chance, normal, one_of

INTEGERS = ("INT2", "UINT2", "INT4", "UINT4")
FLOAT8 = ("FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ")
FINITE_FLOATS = ("FLOAT4E2M1", "FLOAT6E2M3", "FLOAT6E3M2")
QUANTISED = (*INTEGERS, *FLOAT8, *FINITE_FLOATS)

exact_case = partial(Case, "", version=29, rtol=0, atol=0, is_judged_by_onnx=True)


def number_of(name: str) -> int:
    return int(TensorProto.DataType.Value(name))


def dtype_of(name: str) -> Any:
    return helper.tensor_dtype_to_np_dtype(number_of(name))


def any_shape(random: Random) -> list[int]:
    return [between(random, 1, 19) for _ in range(between(random, 1, 3))]


def codes(random: Random, name: str, shape: list[int]) -> Any:
    bits = int(next(letter for letter in name if letter.isdigit()))
    return random.integers(0, 2**bits, shape, np.uint8).view(dtype_of(name))


def given_or_stored(random: Random, array: Any) -> Given | Stored:
    names = {axis: f"d{axis}" for axis in range(array.ndim)}
    return Given(array, names) if chance(random) else Stored(array)


def cast(random: Random) -> Case:
    narrow, shape = one_of(random, *QUANTISED, "FLOAT8E8M0"), any_shape(random)
    if chance(random, 0.3):
        wide = one_of(random, "FLOAT", "FLOAT16", "BFLOAT16", "DOUBLE")
        x = given_or_stored(random, codes(random, narrow, shape))
        return exact_case("Cast", [x], {"to": number_of(wide)})
    # The reference truncates what it casts to an integer, which ONNX says to round.
    numbers = random.integers(1, 16 if narrow in INTEGERS else 64, shape)
    numbers *= random.choice([-1, 1], shape)
    if narrow not in INTEGERS:
        numbers = np.ldexp(numbers, random.integers(-24, 14, shape))
    attributes = {
        "to": number_of(narrow),
        "saturate": between(random, 0, 1),
        "round_mode": one_of(random, "up", "down", "nearest"),
    }
    x = given_or_stored(random, numbers.astype(one_of(random, np.float32, np.float64)))
    return exact_case("Cast", [x], attributes)


def parameters(random: Random, name: str, shape: list[int]) -> tuple[list[Any], dict[str, Any]]:
    """Returns a scale and a zero point, per tensor, axis or block, and the attributes for that."""
    axis, block = between(random, -len(shape), len(shape) - 1), between(random, 1, 8)
    blocks = list(shape)
    blocks[axis] = -(-shape[axis] // block)
    extents, block = one_of(random, ([], 0), ([shape[axis]], 0), (blocks, block))
    scale = Stored(np.asarray(random.uniform(0.1, 2, extents), np.float32))
    zero = codes(random, name, extents) if name in INTEGERS else np.zeros(extents, dtype_of(name))
    inputs = [scale, Stored(zero) if chance(random) else None]
    return inputs, {"axis": axis, "block_size": block}


def quantize_linear(random: Random) -> Case:
    name, shape = one_of(random, *QUANTISED), any_shape(random)
    inputs, attributes = parameters(random, name, shape)
    x = given_or_stored(random, normal(random, *shape, scale=one_of(random, 3, 500)))
    attributes |= {"output_dtype": number_of(name), "saturate": between(random, 0, 1)}
    return exact_case("QuantizeLinear", [x, *inputs], attributes)


def dequantize_linear(random: Random) -> Case:
    name, shape = one_of(random, *QUANTISED), any_shape(random)
    inputs, attributes = parameters(random, name, shape)
    x = given_or_stored(random, codes(random, name, shape))
    return exact_case("DequantizeLinear", [x, *inputs], attributes)


def grouping(random: Random) -> tuple[int, dict[str, int]]:
    """Returns a radix, and the attributes that spell it."""
    if chance(random):
        bits = between(random, 1, 8)
        return 2**bits, {"bits": bits}
    radix = between(random, 2, one_of(random, 5, 256))
    size = one_of(random, *(size for size in range(1, 63) if radix**size < 2**63))
    return radix, {"radix": radix, "group_size": size}


def pack(random: Random) -> Case:
    radix, attributes = grouping(random)
    shape = any_shape(random)
    attributes["axis"] = between(random, -len(shape), len(shape) - 1)
    attributes["output_type"] = number_of(one_of(random, "UINT8", "UINT32"))
    x = given_or_stored(random, random.integers(0, radix, shape, np.uint8))
    return exact_case("Pack", [x], attributes)


def unpack(random: Random) -> Case:
    packing = pack(random)
    (x,) = packing.inputs
    assert x
    (words,) = ReferenceEvaluator(packing.model(is_symbolic=False)).run(None, packing.feed())
    attributes = packing.attributes | {"output_type": None}
    count = np.array(x.array.shape[attributes["axis"]], np.int64)
    inputs = [given_or_stored(random, words), given_or_stored(random, count)]
    return exact_case("Unpack", [*inputs], attributes)


def dequantize_packed(random: Random) -> Case:
    missing = ("gguf:iq1", "gguf:iq2", "gguf:iq3")
    name = one_of(random, *(name for name in GGUF_FORMATS if not name.startswith(missing)))
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    rows, blocks = between(random, 1, 3), between(random, 1, 3)
    x = given_or_stored(random, random.integers(0, 256, rows * blocks * size, np.uint8))
    attributes = {
        "format": name,
        "shape": [rows, blocks * elements],
        "output_dtype": number_of(one_of(random, "FLOAT", "FLOAT", "FLOAT16", "DOUBLE")),
    }
    return exact_case("DequantizePacked", [x], attributes)


GENERATORS: dict[str, Generator] = {
    "Cast": cast,
    "DequantizeLinear.narrow": dequantize_linear,
    "DequantizePacked": dequantize_packed,
    "Pack": pack,
    "QuantizeLinear.narrow": quantize_linear,
    "Unpack": unpack,
}
