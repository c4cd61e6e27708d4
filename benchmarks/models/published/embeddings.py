"""MiniLM, in each of the forms in which sentence embeddings are published."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ..reference import Feed
from .recipe import LowPrecision, Recipe
from .rewrites import float16, four_bits, normal_float4, optimised, quantised_dynamically
from .sources import from_hub, from_optimum
from .text import PARAGRAPH, tokens

MINILM_ONNX = "Xenova/all-MiniLM-L6-v2"


def downloaded() -> Path:
    return from_hub(MINILM_ONNX, "onnx/model.onnx")


def exported() -> Path:
    return from_optimum("sentence-transformers/all-MiniLM-L6-v2", "feature-extraction")


def sentences() -> list[Feed]:
    """Returns one text of 128 tokens, and a padded batch."""
    batch = np.concatenate([tokens(MINILM_ONNX, PARAGRAPH, 32)] * 4)
    for row in range(1, 4):
        batch[row, -7 * row :] = 0
    return [
        {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": np.zeros_like(ids)}
        for ids in (tokens(MINILM_ONNX, PARAGRAPH * 3, 128), batch)
    ]


def low_precision(original: Callable[[], Path], rewrite: Callable[[Path], Any]) -> Recipe:
    return Recipe(lambda: rewrite(original()), sentences, LowPrecision(original))


RECIPES = {
    "minilm": Recipe(downloaded, sentences),
    "minilm_int8": Recipe(
        lambda: from_hub(MINILM_ONNX, "onnx/model_quantized.onnx"),
        sentences,
        LowPrecision(downloaded),
    ),
    "minilm_uint8": low_precision(
        downloaded, lambda path: quantised_dynamically(path, signed=False)
    ),
    "minilm_q4": low_precision(downloaded, four_bits),
    "minilm_bnb4": low_precision(downloaded, normal_float4),
    "minilm_optimum": Recipe(exported, sentences),
    "minilm_fp16": low_precision(exported, lambda path: float16(onnx.load(path))),
    "minilm_qint8": low_precision(exported, lambda path: quantised_dynamically(path, signed=True)),
    "minilm_q4f16": low_precision(exported, lambda path: float16(four_bits(path))),
    "minilm_q4_qdq": low_precision(exported, lambda path: four_bits(path, "QDQ")),
    "minilm_o1": Recipe(lambda: optimised(exported(), "O1"), sentences),
    "minilm_o2": Recipe(lambda: optimised(exported(), "O2"), sentences),
    "minilm_o3": Recipe(lambda: optimised(exported(), "O3"), sentences),
    "minilm_o4": low_precision(exported, lambda path: optimised(path, "O4")),
}
