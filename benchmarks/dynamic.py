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

from .data_set import read_tensors, relative_error, write_tensors
from .engines.onnx_runtime import open_session
from .measure import TOLERANCE
from .process import run
from .program import add_granary_option, add_zoo_options, exit_with, fill_zoo, find_granary

MODELS = ["minilm_trained", "minilm_int8", "llama_small"]
LEAST_COSINE = 0.99
# Every tail of a register tile, then both sides of the larger powers of two.
LENGTHS = [*range(1, 35), 47, 63, 64, 65, 100, 127, 128, 129, 255, 256, 257, 383, 511, 512]

Inputs = dict[str, Any]


@dataclass(frozen=True)
class Finding:
    text: str
    holds: bool


def sentences(batch: int, length: int) -> Inputs:
    """Random words between BERT's marks for the start and the end. Later rows end in padding."""
    ids = np.random.default_rng(length).integers(2000, 30_000, (batch, length))
    for row in range(batch):
        end = max(1, length * (batch - row) // batch)
        ids[row, end - 1], ids[row, 0], ids[row, end:] = 102, 101, 0
    mask = (ids != 0).astype(np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def embeddings(states: Any, mask: Any) -> Any:
    """The mean over each sentence's tokens, at length 1."""
    sums = (states * mask[..., None]).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def with_other_scales(model: Path, copy: Path) -> int:
    """Returns how many it changed."""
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
        self.expected = scratch / f"expected_{model.parent.name}"
        self.actual = scratch / f"actual_{model.parent.name}"
        report = scratch / "report.json"
        run(
            [
                granary,
                "compile",
                model,
                "-o",
                self.folder,
                "--cache",
                scratch / "cache",
                "--report",
                report,
            ]
        )
        self.kernels: dict[str, int] = json.loads(report.read_text())["kernels"]
        self.session = open_session(model)

    def run_both(self, inputs: Inputs) -> None:
        ordered = {value.name: inputs[value.name] for value in self.session.get_inputs()}
        names = [value.name for value in self.session.get_outputs()]
        outputs = dict(zip(names, self.session.run(names, ordered), strict=True))
        write_tensors(self.expected, "input", ordered)
        write_tensors(self.expected, "output", outputs)
        run([self.granary, "run", self.folder, "--inputs", self.expected, "--outputs", self.actual])

    def error(self, inputs: Inputs) -> float:
        self.run_both(inputs)
        return relative_error(self.expected, self.actual)

    def cosine(self, inputs: Inputs) -> float:
        """The least in the batch."""
        self.run_both(inputs)
        theirs, ours = (
            embeddings(read_tensors(folder, "output")[0], inputs["attention_mask"])
            for folder in (self.expected, self.actual)
        )
        return float(np.nan_to_num((theirs * ours).sum(axis=1)).min())


def error_finding(what: str, error: float) -> Finding:
    text = f"{what}: error {error:.1e} of the largest output (at most {TOLERANCE:.0e})"
    return Finding(text, error <= TOLERANCE)


def cosine_finding(what: str, compiled: Compiled) -> Finding:
    shapes = [(1, 1), (1, 7), (3, 19), (2, 64), (1, 128), (1, 512)]
    cosine = min(compiled.cosine(sentences(*shape)) for shape in shapes)
    text = f"{what}: least cosine of embeddings {cosine:.4f} (at least {LEAST_COSINE})"
    return Finding(text, cosine >= LEAST_COSINE)


def first_tokens(compiled: Compiled, length: int) -> Inputs:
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
    add_granary_option(parser)
    add_zoo_options(parser)
    arguments = parser.parse_args()
    work: Path = arguments.work
    zoo: Path = arguments.zoo or work / "zoo"
    work.mkdir(parents=True, exist_ok=True)
    fill_zoo(zoo, MODELS)
    granary = find_granary(arguments.granary, work)

    all_hold = True
    with TemporaryDirectory(dir=work) as scratch:
        for finding in check(granary, zoo, Path(scratch)):
            print(f"{'ok' if finding.holds else 'FAILED'}: {finding.text}", flush=True)
            all_hold &= finding.holds
    return 0 if all_hold else 1


if __name__ == "__main__":
    exit_with(main)
