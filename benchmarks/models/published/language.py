"""Language models: the decoder-only SmolLM2, and the encoder-decoder T5."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ..reference import Feed
from .recipe import LowPrecision, Recipe
from .rewrites import float16, four_bits, quantised_dynamically
from .sources import from_genai, from_optimum, written_by
from .text import HEAD_WIDTH, PARAGRAPH, empty_past, past_after, steps_after_encoder, tokens

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOLLM2_LAYERS = 30
SMOLLM2_KEY_HEADS = 3
T5 = "google-t5/t5-small"


def smollm2() -> Path:
    return from_optimum(SMOLLM2, "text-generation-with-past")


def smollm2_genai() -> Path:
    return from_genai(SMOLLM2, "fp32")


def smollm2_genai_int4() -> Path:
    return from_genai(SMOLLM2, "int4")


def smollm2_opset23() -> Any:
    """Exports through torch.export, which at this opset writes ONNX's own Attention."""
    import torch
    from transformers import AttentionInterface, AutoModelForCausalLM, DynamicCache

    def attend(_layer: Any, *operands: Any, **_options: Any) -> tuple[Any, None]:
        """The library's own attention slices the mask, which torch.export cannot trace."""
        result = torch.nn.functional.scaled_dot_product_attention(*operands, enable_gqa=True)
        return result.transpose(1, 2), None

    AttentionInterface.register("plain", attend)

    class Flat(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.network = AutoModelForCausalLM.from_pretrained(
                SMOLLM2, attn_implementation="plain"
            )

        def forward(self, ids: Any, mask: Any, positions: Any, past: list[Any]) -> list[Any]:
            state = DynamicCache(zip(past[::2], past[1::2], strict=True))
            total = past[0].shape[2] + ids.shape[1]
            torch._check(mask.shape[1] == total)
            seen = (mask.bool() & (torch.arange(total) <= positions.T))[None, None]
            logits = self.network(ids, seen, positions, state, use_cache=True).logits
            return [logits, *(half for each in state.layers for half in (each.keys, each.values))]

    halves = [f"{layer}.{half}" for layer in range(SMOLLM2_LAYERS) for half in ("key", "value")]
    past = [torch.zeros(1, SMOLLM2_KEY_HEADS, 5, HEAD_WIDTH) for _ in halves]
    example = torch.ones(1, 3).long(), torch.ones(1, 8).long(), torch.arange(5, 8)[None], past
    inputs = ["input_ids", "attention_mask", "position_ids"]
    return written_by(
        lambda path: torch.onnx.export(
            Flat().eval(),
            example,
            path,
            input_names=inputs + [f"past_key_values.{half}" for half in halves],
            output_names=["logits"] + [f"present.{half}" for half in halves],
            dynamic_shapes=({1: "length"}, {1: "total"}, {1: "length"}, [{2: "past"}] * len(past)),
            opset_version=23,
        )
    )


def smollm2_steps(source: Callable[[], Path] = smollm2) -> list[Feed]:
    """Returns a decoding step with a past of 128 tokens, and the prefill that made that past."""
    ids = tokens(SMOLLM2, PARAGRAPH * 3, 129)
    positions, mask = np.arange(ids.size)[None], np.ones_like(ids)
    prompt = {"input_ids": ids[:, :-1], "attention_mask": mask[:, :-1]}
    prompt |= {"position_ids": positions[:, :-1], **empty_past(source(), SMOLLM2_KEY_HEADS)}
    step = {"input_ids": ids[:, -1:], "attention_mask": mask, "position_ids": positions[:, -1:]}
    return [step | past_after(source(), prompt), prompt]


def low_precision(rewrite: Callable[[Path], Any]) -> Recipe:
    return Recipe(lambda: rewrite(smollm2()), smollm2_steps, LowPrecision(smollm2))


def t5(part: str) -> Path:
    return from_optimum(T5, "text2text-generation-with-past", f"{part}.onnx")


def t5_request() -> Feed:
    ids = tokens(T5, f"translate English to German: {PARAGRAPH}")
    return {"input_ids": ids, "attention_mask": np.ones_like(ids)}


def t5_steps() -> list[Feed]:
    return steps_after_encoder(t5("encoder_model"), t5_request(), np.array([[0, 890]]), heads=8)


RECIPES = {
    "smollm2": Recipe(smollm2, smollm2_steps, has_prompt=True),
    # The converter leaves its nodes out of order, and the squares in its norms overflow float16.
    "smollm2_fp16": low_precision(lambda path: float16(onnx.load(path))),
    "smollm2_int8": low_precision(lambda path: quantised_dynamically(path, signed=True)),
    "smollm2_q4": low_precision(four_bits),
    "smollm2_opset23": Recipe(smollm2_opset23, smollm2_steps, has_prompt=True),
    "smollm2_genai": Recipe(smollm2_genai, lambda: smollm2_steps(smollm2_genai), has_prompt=True),
    "smollm2_genai_int4": Recipe(
        smollm2_genai_int4, lambda: smollm2_steps(smollm2_genai_int4), LowPrecision(smollm2_genai)
    ),
    "t5_encoder": Recipe(lambda: t5("encoder_model"), lambda: [t5_request()]),
    "t5_decoder_with_past": Recipe(lambda: t5("decoder_with_past_model"), lambda: t5_steps()[:1]),
    "t5_decoder_merged": Recipe(lambda: t5("decoder_model_merged"), t5_steps, has_prompt=True),
}
