"""A recipe says how a model is made, what it runs on, and how accurate its outputs must be."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..catalog import TOLERANCE
from ..reference import Feed

# This is for the models whose own arithmetic magnifies rounding beyond the usual tolerance.
WIDE_TOLERANCE = 5e-4


@dataclass(frozen=True)
class Float32:
    """Each output must match ONNX Runtime's to `tolerance` times its largest magnitude."""

    tolerance: float = TOLERANCE
    # If set, this computes the expected outputs instead. It is for models on which ONNX Runtime's
    # own rounding errors would use most of the tolerance.
    in_float64: Callable[[Feed], list[Any]] | None = None


@dataclass(frozen=True)
class LowPrecision:
    """A quantised or 16-bit model, which is compared with the float32 one that it came from.

    Its rounding errors grow chaotically: even ONNX Runtime disagrees with itself when its
    optimisations are turned off.
    """

    original: Callable[[], Path]


@dataclass(frozen=True)
class IllConditioned:
    """No two engines agree on its outputs, so it need only run and give finite ones."""

    is_float32: bool


Rule = Float32 | LowPrecision | IllConditioned


@dataclass(frozen=True)
class Recipe:
    model: Callable[[], Any]  # Returns a path or a ModelProto.
    feeds: Callable[[], list[Feed]]  # Returns the inputs of each data set.
    rule: Rule = Float32()
    has_prompt: bool = False  # A decoder's first data set is one step, and its second the prompt.
