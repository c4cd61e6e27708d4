"""Compiles the trained MiniLM, its int8 file and llama_small once each, and compares them with ONNX
Runtime at many sizes. The exit status is 1 if a check fails.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from benchmarks.harness.command import add_granary_options, exit_with, find_granary
from benchmarks.harness.process import Command, run
from benchmarks.models.catalog import TOLERANCE, add_zoo_option, fill_zoo
from benchmarks.models.data_set import read_tensors, relative_error, write_tensors
from benchmarks.models.reference import Feed, inputs_of, open_session, outputs_of

MODELS = ["minilm_trained", "minilm_int8", "llama_small"]
MIN_COSINE = 0.99
# These give every remainder of a register tile, then both sides of the larger powers of two.
LENGTHS = [*range(1, 35), 47, 63, 64, 65, 100, 127, 128, 129, 255, 256, 257, 383, 511, 512]


@dataclass(frozen=True)
class Finding:
    text: str
    holds: bool


def sentences(batch: int, length: int) -> Feed:
    """Returns random tokens between [CLS] and [SEP]. Later rows end in more padding."""
    ids = np.random.default_rng(length).integers(2000, 30_000, (batch, length))
    for row in range(batch):
        end = max(1, length * (batch - row) // batch)
        ids[row, end - 1], ids[row, 0], ids[row, end:] = 102, 101, 0
    mask = (ids != 0).astype(np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def embeddings(states: Any, mask: Any) -> Any:
    """Returns the mean over each sentence's tokens, normalised to length 1."""
    sums = (states * mask[..., None]).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def with_other_scales(model: Path, copy: Path) -> int:
    """Writes a copy with perturbed quantisation scales, and returns how many there are."""
    proto = onnx.load(model)
    scales = [tensor for tensor in proto.graph.initializer if tensor.name.endswith("_scale")]
    random = np.random.default_rng(0)
    for tensor in scales:
        old = numpy_helper.to_array(tensor)
        new = np.array(old * random.uniform(0.9, 1.1, old.shape), old.dtype)
        tensor.CopyFrom(numpy_helper.from_array(new, tensor.name))
    copy.parent.mkdir()
    onnx.save(proto, copy)
    return len(scales)


class Compiled:
    """One model, compiled once by each of Granary and ONNX Runtime."""

    def __init__(self, granary: Path, model: Path, scratch: Path) -> None:
        self.granary = granary
        self.folder = scratch / f"compiled_{model.parent.name}"
        self.inputs = scratch / f"inputs_{model.parent.name}"
        self.outputs = scratch / f"outputs_{model.parent.name}"
        report = scratch / "report.json"
        flags: Command = ["--cache", scratch / "cache", "--report", report]
        run([granary, "compile", model, "-o", self.folder, *flags])
        self.kernels: dict[str, int] = json.loads(report.read_text())["kernels"]
        self.session = open_session(model)

    def run_both(self, inputs: Feed) -> tuple[list[Any], list[Any]]:
        """Returns Granary's outputs, and ONNX Runtime's."""
        write_tensors(self.inputs, "input", inputs_of(self.session, inputs))
        run([self.granary, "run", self.folder, "--inputs", self.inputs, "--outputs", self.outputs])
        return read_tensors(self.outputs, "output"), list(outputs_of(self.session, inputs).values())

    def error(self, inputs: Feed) -> float:
        return relative_error(*self.run_both(inputs))

    def cosine(self, inputs: Feed) -> float:
        """Returns the lowest cosine similarity of the two engines' embeddings of a sentence."""
        ours, theirs = (
            embeddings(outputs[0], inputs["attention_mask"]) for outputs in self.run_both(inputs)
        )
        return float(np.nan_to_num((theirs * ours).sum(axis=1)).min())


def error_finding(what: str, error: float) -> Finding:
    text = f"{what}: error {error:.1e} of the largest output (at most {TOLERANCE:.0e})"
    return Finding(text, error <= TOLERANCE)


def cosine_finding(what: str, compiled: Compiled) -> Finding:
    shapes = [(1, 1), (1, 7), (3, 19), (2, 64), (1, 128), (1, 512)]
    cosine = min(compiled.cosine(sentences(*shape)) for shape in shapes)
    text = f"{what}: least cosine of embeddings {cosine:.4f} (at least {MIN_COSINE})"
    return Finding(text, cosine >= MIN_COSINE)


def first_tokens(compiled: Compiled, length: int) -> Feed:
    inputs = {
        "input_ids": np.random.default_rng(length).integers(32_000, size=(1, length)),
        "attention_mask": np.ones((1, length), np.int64),
        "position_ids": np.arange(length)[None],
    }
    return inputs | {
        value.name: np.zeros([0 if dim == "past" else dim for dim in value.shape], np.float32)
        for value in compiled.session.get_inputs()
        if value.name not in inputs
    }


def check(granary: Path, zoo: Path, scratch: Path) -> Iterator[Finding]:
    trained = Compiled(granary, zoo / "minilm_trained/model.onnx", scratch)
    error = max(trained.error(sentences(1 + length % 3, length)) for length in LENGTHS)
    yield error_finding(f"minilm_trained, {len(LENGTHS)} lengths from 1 to 512", error)

    llama = Compiled(granary, zoo / "llama_small/model.onnx", scratch)
    error = max(llama.error(first_tokens(llama, length)) for length in (1, 5, 16, 37))
    yield error_finding("llama_small, empty past", error)

    published = zoo / "minilm_int8/model.onnx"
    yield cosine_finding("minilm_int8", Compiled(granary, published, scratch))

    copy = scratch / "rescaled/model.onnx"
    changed = with_other_scales(published, copy)
    rescaled = Compiled(granary, copy, scratch)
    what = f"minilm_int8, {changed} scales changed"
    unique = rescaled.kernels["unique"]
    misses = unique - rescaled.kernels["local_hits"]
    yield Finding(f"{what}: {misses} of {unique} kernels compiled", changed > 0 and misses == 0)
    yield cosine_finding(what, rescaled)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/checks/dynamic", description=__doc__)
    add_granary_options(parser)
    add_zoo_option(parser)
    arguments = parser.parse_args()
    zoo = fill_zoo(arguments, MODELS)
    granary = find_granary(arguments)

    all_hold = True
    with TemporaryDirectory(dir=arguments.work) as scratch:
        for finding in check(granary, zoo, Path(scratch)):
            print(f"{'ok' if finding.holds else 'FAILED'}: {finding.text}", flush=True)
            all_hold &= finding.holds
    return 0 if all_hold else 1


if __name__ == "__main__":
    exit_with(main)
