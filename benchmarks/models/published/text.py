"""Input text for the models, and the inputs of a decoder's steps."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ..reference import Feed
from .sources import from_hub, infer

SENTENCE = "The quick brown fox jumps over the lazy dog."
PARAGRAPH = (
    "A granary is a storehouse for threshed grain. The oldest were built eleven thousand years ago "
    "in the Jordan Valley, with raised floors that kept out rodents and let the air circulate. "
    "Farmers filled them after the harvest, and drew on them through the winter. "
)
HEAD_WIDTH = 64  # Every decoder here has heads of this width.


def tokens(repository: str, text: str, length: int | None = None) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(from_hub(repository, "tokenizer.json")))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return np.array([tokenizer.encode(text).ids[:length]], np.int64)


def empty_past(decoder: Path, heads: int) -> Feed:
    graph = onnx.load(decoder, load_external_data=False).graph
    names = [port.name for port in graph.input if port.name.startswith("past")]
    return dict.fromkeys(names, np.zeros((1, heads, 0, HEAD_WIDTH), np.float32))


def past_after(decoder: Path, feed: Feed) -> Feed:
    return {
        name.replace("present", "past_key_values"): array
        for name, array in infer(decoder, feed).items()
        if name.startswith("present")
    }


def steps_after_encoder(encoder: Path, feed: Feed, ids: Any, heads: int) -> list[Feed]:
    """Returns the second and then the first step of the decoder that lies beside `encoder`."""
    context = {"encoder_hidden_states": infer(encoder, feed)["last_hidden_state"]}
    if "attention_mask" in feed:
        context["encoder_attention_mask"] = feed["attention_mask"]
    first = context | {"input_ids": ids[:, :-1], "use_cache_branch": np.array([False])}
    first |= empty_past(encoder.with_name("decoder_with_past_model.onnx"), heads)
    second = context | {"input_ids": ids[:, -1:], "use_cache_branch": np.array([True])}
    second |= past_after(encoder.with_name("decoder_model.onnx"), first)
    return [second, first]
