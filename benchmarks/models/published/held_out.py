"""One model each of further architectures, which the same tools write in other ways."""

from pathlib import Path
from typing import Any

import numpy as np

from ..data_set import staged
from ..reference import Feed
from .images import detector, two_photos
from .recipe import LowPrecision, Recipe
from .rewrites import optimised, quantised_statically
from .sources import EXPORTS, from_genai, from_optimum, written_by
from .text import PARAGRAPH, empty_past, past_after, steps_after_encoder, tokens

GPT2 = "distilbert/distilgpt2"


def untrained(architecture: str, **sizes: Any) -> str:
    """Saves a small model with random weights, and returns its folder."""
    import torch
    import transformers

    folder = EXPORTS / "untrained" / architecture
    if not folder.exists():
        kind = getattr(transformers, architecture)
        torch.manual_seed(0)
        with staged(folder) as output:
            kind(kind.config_class(**sizes)).save_pretrained(output)
            transformers.AutoTokenizer.from_pretrained(GPT2).save_pretrained(output)
    return str(folder)


def decoder_steps(decoder: Path, heads: int) -> list[Feed]:
    ids = tokens(GPT2, PARAGRAPH, 41)
    positions, mask = np.arange(ids.size)[None], np.ones_like(ids)
    prompt = {"input_ids": ids[:, :-1], "attention_mask": mask[:, :-1]}
    prompt |= {"position_ids": positions[:, :-1], **empty_past(decoder, heads)}
    step = {"input_ids": ids[:, -1:], "attention_mask": mask, "position_ids": positions[:, -1:]}
    return [step | past_after(decoder, prompt), prompt]


def gpt2() -> Path:
    return from_optimum(GPT2, "text-generation-with-past")


def genai(architecture: str, precision: str, **sizes: Any) -> Path:
    common = {"vocab_size": 50304, "hidden_size": 256, "intermediate_size": 512}
    common |= {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
    return from_genai(untrained(architecture, **common, **sizes), precision)


def gemma2(precision: str) -> Path:
    """Its attention has a soft cap, and a window that is shorter than the prompt."""
    return genai("Gemma2ForCausalLM", precision, head_dim=64, sliding_window=16)


def qwen3() -> Path:
    return genai("Qwen3ForCausalLM", "fp32", head_dim=64)


def bart(part: str) -> Path:
    sizes = {"d_model": 128, "encoder_layers": 2, "decoder_layers": 2}
    sizes |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
    source = untrained("BartForConditionalGeneration", **sizes)
    return from_optimum(source, "text2text-generation-with-past", f"{part}.onnx")


def bart_steps() -> list[Feed]:
    ids = tokens(GPT2, PARAGRAPH)
    request = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    return steps_after_encoder(bart("encoder_model"), request, ids[:, :3], heads=2)


def efficientnet() -> Path:
    import timm
    import torch

    file = EXPORTS / "efficientnet" / "model.onnx"
    if not file.exists():
        network = timm.create_model("efficientnet_b0.ra_in1k", pretrained=True)
        image = torch.from_numpy(two_photos()[0]["pixel_values"])
        with staged(file.parent) as output:
            options = {"input_names": ["pixel_values"], "opset_version": 17, "dynamo": False}
            torch.onnx.export(network.eval(), (image,), output / file.name, **options)
    return file


def scripted_decoder() -> Any:
    """Exports a greedy decoder through TorchScript, which keeps its loop, list and branch.

    Its weights are random.
    """
    import torch

    class Greedy(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.embedding = torch.nn.Embedding(50, 32)
            self.memory = torch.nn.GRU(32, 32)
            self.head = torch.nn.Linear(32, 50)

        def forward(self, ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            scores = []
            for _ in range(ids.size(0) * 2):
                states, _last = self.memory(self.embedding(ids).unsqueeze(1))
                logits = self.head(states[-1]).squeeze()
                scores.append(logits.log_softmax(-1))
                if bool(logits.max() > 0.3):
                    logits = -logits
                ids = torch.cat([ids, logits.argmax().unsqueeze(0)])
            return ids, torch.stack(scores)

    torch.manual_seed(0)
    network = torch.jit.script(Greedy().eval())
    options = {"input_names": ["ids"], "dynamic_axes": {"ids": {0: "length"}}, "dynamo": False}
    return written_by(lambda path: torch.onnx.export(network, (torch.arange(3),), path, **options))


RECIPES = {
    "gpt2_o2": Recipe(
        lambda: optimised(gpt2(), "O2"), lambda: decoder_steps(gpt2(), 12), has_prompt=True
    ),
    "gemma2_genai_int4": Recipe(
        lambda: gemma2("int4"),
        lambda: decoder_steps(gemma2("fp32"), 2),
        LowPrecision(lambda: gemma2("fp32")),
    ),
    "qwen3_genai": Recipe(qwen3, lambda: decoder_steps(qwen3(), 2), has_prompt=True),
    "bart_decoder_merged": Recipe(
        lambda: bart("decoder_model_merged"), bart_steps, has_prompt=True
    ),
    "efficientnet_qoperator": Recipe(
        lambda: quantised_statically(efficientnet(), "QOperator", two_photos()),
        two_photos,
        LowPrecision(efficientnet),
    ),
    # Each box is rounded to whole pixels, so with a hundred of them some lie on a tie.
    "mask_rcnn": detector("maskrcnn_resnet50_fpn", box_detections_per_img=5, min_size=320),
    "scripted_decoder": Recipe(
        scripted_decoder, lambda: [{"ids": np.arange(3)}, {"ids": np.arange(7, 12)}]
    ),
}
