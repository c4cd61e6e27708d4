"""The decoders that `benchmarks/run decoders` times, and the files that it needs for each."""

import json
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import onnx
from onnx import helper, numpy_helper

from ..harness.command import ROOT
from ..harness.process import run
from .data_set import staged
from .published import make_case
from .published.language import SMOLLM2, T5
from .published.speech import WHISPER
from .random_llama import write_random_llama
from .reference import Feed


@dataclass(frozen=True)
class Workload:
    """So many tokens: a prompt if there is no past, and otherwise one step for each."""

    past: int
    tokens: int

    def __str__(self) -> str:
        return f"past of {self.past:,}" if self.past else f"prompt of {self.tokens:,}"


def workloads(prompt: int, pasts: list[int], steps: int) -> list[Workload]:
    return [Workload(0, prompt), *(Workload(past, steps) for past in pasts)]


@dataclass(frozen=True)
class DecoderModel:
    tokenizer: str  # The repository on the hub that has it.
    workloads: list[Workload]
    is_4_bit: bool = False
    is_trained: bool = True
    note: str = ""  # Why its lengths are not the usual ones.


# A slower model takes fewer steps, so that each turn lasts some tenths of a second.
DECODERS = {
    "smollm2_genai_int4": DecoderModel(SMOLLM2, workloads(512, [16, 2000], 24), is_4_bit=True),
    "random_llama_1b_int4": DecoderModel(
        SMOLLM2,
        workloads(32, [16], 6),
        is_4_bit=True,
        is_trained=False,
        note="has random weights, and longer prompts would take minutes",
    ),
    "smollm2": DecoderModel(SMOLLM2, workloads(512, [16, 2000], 6)),
    "smollm2_opset23": DecoderModel(SMOLLM2, workloads(512, [16, 2000], 6)),
    "smollm2_genai": DecoderModel(SMOLLM2, workloads(512, [16, 2000], 6)),
    "whisper_decoder_merged": DecoderModel(
        WHISPER, workloads(448, [16, 432], 16), note="has only 448 positions"
    ),
    "t5_decoder_merged": DecoderModel(T5, workloads(512, [16, 2000], 16)),
}


def made(folder: Path, write: Callable[[Path], object]) -> Path:
    """Returns the folder, which `write` fills on first use."""
    if not folder.exists():
        print(f"making {folder}", file=sys.stderr)
        with staged(folder) as partial:
            write(partial)
    return folder


def written_by_module(file: Path, packages: str, module: str, source: str | Path) -> Path:
    """Returns a file that a module writes on first use, with a set of packages of its own."""
    launch, module = ROOT / "benchmarks/harness/launch", f"{__package__}.{module}"
    made(file.parent, lambda folder: run([launch, packages, module, source, folder / file.name]))
    return file


def onnx_file(work: Path, name: str) -> Path:
    if DECODERS[name].is_trained:
        return make_case(work, name) / "model.onnx"
    return made(work / "decoders" / name, write_random_llama) / "model.onnx"


def gguf_file(work: Path, name: str) -> Path:
    file = work / "decoders/gguf" / name / "model.gguf"
    return written_by_module(file, "llama-cpp", "to_gguf", onnx_file(work, name))


def passage(work: Path, name: str) -> list[int]:
    """Returns more than 2,000 tokens of real prose, in the model's vocabulary."""
    tokenizer = DECODERS[name].tokenizer
    file = work / "decoders/passages" / tokenizer / "tokens.json"
    written_by_module(file, "published", "published.passage", tokenizer)
    return list(json.loads(file.read_bytes()))


def first_step(model: Path) -> Feed:
    """Returns the inputs of a published decoder's own prompt, or nothing if it has no data sets."""
    tensors = map(onnx.load_tensor, model.parent.glob("test_data_set_1/input_*.pb"))
    return {tensor.name: numpy_helper.to_array(tensor).copy() for tensor in tensors}


def bytes_of_step(model: Path, past: float) -> float:
    """Returns what a 4-bit decoder reads for one token: codes, scales and a float32 cache."""
    graph = onnx.load(model, load_external_data=False).graph
    products = [node for node in graph.node if node.op_type == "MatMulNBits"]
    operands = {name for node in products for name in node.input}
    weights = sum(
        math.prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        for tensor in graph.initializer
        if tensor.name in operands
    )
    shapes = [port.type.tensor_type.shape.dim for port in graph.output[1:]]
    return float(weights + sum(4 * s[1].dim_value * past * s[3].dim_value for s in shapes))
