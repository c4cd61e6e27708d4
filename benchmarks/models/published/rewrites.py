"""Quantises and optimises float32 models with ONNX Runtime's tools. Each returns a ModelProto."""

from pathlib import Path
from typing import Any

import onnx

from ..reference import Feed
from .sources import written_by


def float16(model: Any) -> Any:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    return convert_float_to_float16(model, keep_io_types=True)


def four_bits(source: Path, form: str = "QOperator") -> Any:
    from onnxruntime.quantization import QuantFormat
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    tool = MatMulNBitsQuantizer(
        onnx.load(source), bits=4, block_size=32, is_symmetric=True, quant_format=QuantFormat[form]
    )
    tool.process()
    return tool.model.model


def normal_float4(source: Path) -> Any:
    from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer

    tool = MatMulBnb4Quantizer(onnx.load(source), MatMulBnb4Quantizer.NF4, block_size=64)
    tool.process()
    return tool.model.model


def quantised_dynamically(source: Path, *, signed: bool) -> Any:
    """Signed weights have a scale for each channel, as sentence-transformers gives them."""
    from onnxruntime.quantization import QuantType, quantize_dynamic

    return written_by(
        lambda path: quantize_dynamic(
            onnx.load(source),
            path,
            weight_type=QuantType.QInt8 if signed else QuantType.QUInt8,
            per_channel=signed,
            # Seven bits keep ONNX Runtime's own products from saturating where there is no VNNI.
            reduce_range=signed,
        )
    )


def quantised_statically(source: Path, form: str, calibration: list[Feed]) -> Any:
    from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

    feeds = iter(calibration)

    class Reader:
        def get_next(self) -> Feed | None:
            return next(feeds, None)

    return written_by(
        lambda path: quantize_static(
            source,
            path,
            Reader(),
            quant_format=QuantFormat[form],
            activation_type=QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,
        )
    )


def optimised(source: Path, level: str) -> Any:
    """Applies one of Optimum's levels O1 to O4, which sentence-transformers publishes."""
    from optimum.onnxruntime import AutoOptimizationConfig, ORTOptimizer

    config = AutoOptimizationConfig.with_optimization_level(level, for_gpu=level == "O4")
    config.optimize_for_gpu = False  # Without a GPU, O4 is O3 in float16.
    optimizer = ORTOptimizer.from_pretrained(source.parent, [source.name])
    return written_by(lambda path: optimizer.optimize(config, path.parent, file_suffix=""))
