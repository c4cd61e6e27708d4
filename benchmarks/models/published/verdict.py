"""Judges an engine's outputs for a published model by the model's rule."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..data_set import read_tensors, relative_error
from .recipe import Float32, IllConditioned, LowPrecision, Rule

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
