"""Compiles and runs published models with default settings. Each must be right; otherwise the exit
status is 1. Models, with ONNX Runtime's outputs, are made on first use and kept in WORK/published.
All of them take 12 GB, and need the Hugging Face hub.
"""

import argparse
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.harness.command import add_granary_options, exit_with, find_granary
from benchmarks.harness.process import CommandError, python_module, run
from benchmarks.models.data_set import read_tensors, relative_error
from benchmarks.models.published import RECIPES
from benchmarks.models.published.recipe import Float32, IllConditioned, LowPrecision, Rule

# A low-precision model's distance from its float32 original may exceed ONNX Runtime's by so much.
DISTANCE_FACTOR = 1.25
DISTANCE_MARGIN = 0.005


@dataclass(frozen=True)
class Verdict:
    word: str  # "right", "runs" or "FAILED".
    reason: str


def right_if(holds: bool, reason: str) -> Verdict:
    return Verdict("right" if holds else "FAILED", reason)


def judge(rule: Rule, actual: list[Any], data_sets: list[Path]) -> Verdict:
    """Applies a model's rule to `actual`, which holds the outputs of all the data sets in order."""

    def reference(kind: str) -> list[Any]:
        return [array for folder in data_sets for array in read_tensors(folder, kind)]

    expected = reference("output")
    if [(y.dtype, y.ndim) for y in actual] != [(y.dtype, y.ndim) for y in expected]:
        return Verdict("FAILED", "the outputs' number, types or ranks are not ONNX Runtime's")
    match rule:
        case Float32(tolerance):
            for got, want in zip(actual, expected, strict=True):
                if want.dtype.kind != "f" and not np.array_equal(got, want):
                    return Verdict("FAILED", f"an output of {want.dtype} is not ONNX Runtime's")
            error = relative_error(actual, expected)
            text = f"error {error:.1e} of the largest output (at most {tolerance:.0e})"
            return right_if(error <= tolerance, text)
        case LowPrecision():
            original = reference("original")
            ours, *theirs = (
                relative_error(outputs, original, order=2)
                for outputs in (actual, expected, reference("unoptimised"))
            )
            limit = DISTANCE_FACTOR * max(theirs) + DISTANCE_MARGIN
            text = f"distance {ours:.4f} from float32 (at most {limit:.4f})"
            return right_if(bool(np.isfinite(limit)) and ours <= limit, text)
        case IllConditioned():
            if all(y.any() and np.isfinite(y).all() for y in actual):
                return Verdict("runs", "its outputs are finite, and too ill-conditioned to compare")
            return Verdict("FAILED", "an output is all zeros, or is not finite")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/checks/published", description=__doc__)
    text = f"default: {' '.join(RECIPES)}"
    parser.add_argument("models", nargs="*", default=list(RECIPES), metavar="MODEL", help=text)
    add_granary_options(parser)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.models if name not in RECIPES]:
        parser.error(f"'{unknown[0]}' is none of: {' '.join(RECIPES)}")
    return arguments


def check(granary: Path, folder: Path, cache: Path) -> Verdict:
    if not folder.exists():
        print(f"making {folder}", file=sys.stderr)
        run(python_module("benchmarks.models.published.make", folder.parent, folder.name))
    model = folder / "model.onnx"
    data_sets = sorted(folder.glob("test_data_set_*"))
    actual = []
    with TemporaryDirectory(dir=cache.parent) as scratch:
        compiled = Path(scratch, "compiled")
        run([granary, "compile", model, "-o", compiled, "--cache", cache])
        for data_set in data_sets:
            outputs = Path(scratch, data_set.name)
            run([granary, "run", compiled, "--inputs", data_set, "--outputs", outputs])
            actual += read_tensors(outputs, "output")
    return judge(RECIPES[folder.name].rule, actual, data_sets)


def main() -> int:
    arguments = parse_arguments()
    work: Path = arguments.work
    models = work / "published"
    models.mkdir(parents=True, exist_ok=True)
    granary = find_granary(arguments)
    counts: Counter[str] = Counter()
    with TemporaryDirectory(dir=work) as scratch:
        for name in arguments.models:
            try:
                verdict = check(granary, models / name, Path(scratch, "cache"))
            except CommandError as failure:  # Go on to the other models.
                verdict = Verdict("FAILED", str(failure))
            print(f"{name}: {verdict.word}: {verdict.reason}", flush=True)
            counts[verdict.word] += 1
    print(", ".join(f"{word}: {count}" for word, count in counts.most_common()))
    return 1 if counts["FAILED"] else 0


if __name__ == "__main__":
    exit_with(main)
