"""Products and convolutions of quantised weights, whose results involve no second rounding."""

from functools import partial
from typing import Any

import numpy as np
import onnx

from .case import PERIOD, TOLERANCES, Case, Makers, Sample, reference_outputs

BLOCK = 32


def draw(shape: tuple[int, ...], dtype: Any, seed: int) -> Any:
    random = np.random.default_rng(seed)
    if dtype == np.float32:
        return np.resize(random.normal(0, 1, PERIOD).astype(dtype), shape)
    # Seven bits keep ONNX Runtime exact on processors without VNNI.
    least = -64 if dtype == np.int8 else 0
    return np.resize(random.integers(least, 64 if least else 256, PERIOD).astype(dtype), shape)


def make_case(nodes: str, x: Any, result: str, **weights: Any) -> Case:
    element = "float" if x.dtype == np.float32 else x.dtype.name
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>'
        f"model ({element}{list(x.shape)} x) => ({result}[] y) {{ {nodes} }}"
    )
    for name, weight in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(weight), name))
    outputs = reference_outputs(model, [x])
    declared = model.graph.output[0]
    declared.CopyFrom(
        onnx.helper.make_tensor_value_info(
            "y", declared.type.tensor_type.elem_type, outputs[0].shape
        )
    )
    return Case(model, [Sample([x], outputs)], TOLERANCES["f32"])


def four_bits(rows: int, columns: int, depth: int) -> Case:
    sizes = f"K = {depth}, N = {columns}, bits = 4, block_size = {BLOCK}"
    return make_case(
        f"y = com.microsoft.MatMulNBits<{sizes}>(x, w, scales)",
        draw((rows, depth), np.float32, 0),
        "float",
        w=draw((columns, depth // BLOCK, BLOCK // 2), np.uint8, 1),
        scales=draw((columns * depth // BLOCK,), np.float32, 2),
    )


def integer_product(rows: int, columns: int, depth: int) -> Case:
    return make_case(
        "y = MatMulInteger(x, w, zero)",
        draw((rows, depth), np.uint8, 0),
        "int32",
        w=draw((depth, columns), np.int8, 1),
        zero=np.uint8(121),
    )


def integer_convolution(images: int, channels: int, side: int) -> Case:
    return make_case(
        "y = ConvInteger<pads = [1, 1, 1, 1]>(x, w, zero)",
        draw((images, channels, side, side), np.uint8, 0),
        "int32",
        w=draw((channels, channels, 3, 3), np.uint8, 1),
        zero=np.uint8(121),
    )


def narrow_cases() -> Makers:
    return {
        "check/matmul_odd/int4": partial(four_bits, 19, 72, 160),
        "check/matmul_one_row/int4": partial(four_bits, 1, 77, 96),
        "check/matmul_odd/int8": partial(integer_product, 67, 131, 45),
        "check/matmul_deep/int8": partial(integer_product, 136, 80, 336),
        "check/conv_padded/int8": partial(integer_convolution, 2, 16, 9),
        "time/matmul_1x4096x4096/int4": partial(four_bits, 1, 4096, 4096),
        "time/matmul_2048/int8": partial(integer_product, 2048, 2048, 2048),
    }
