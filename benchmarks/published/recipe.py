"""How a model is made, what it runs on, and how near its outputs must be."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..measure import TOLERANCE

Feed = dict[str, Any]  # Arrays by name. A model ignores those that it has no input for.

# For the models whose own arithmetic magnifies rounding beyond the usual tolerance.
WIDE_TOLERANCE = 5e-4


@dataclass(frozen=True)
class Float32:
    """Each output is within this share of its largest value from ONNX Runtime's."""

    tolerance: float = TOLERANCE
    # Gives the outputs instead, where ONNX Runtime's own rounding would use most of the tolerance.
    in_float64: Callable[[Feed], list[Any]] | None = None


@dataclass(frozen=True)
class Narrowed:
    """A quantised or 16-bit model, which is held to the float32 one that it came from.

    Its roundings are chaotic: even ONNX Runtime's two settings do not agree with each other.
    """

    original: Callable[[], Path]


@dataclass(frozen=True)
class IllConditioned:
    """No two engines agree on its outputs, so it need only run and give finite ones."""


Rule = Float32 | Narrowed | IllConditioned


@dataclass(frozen=True)
class Recipe:
    model: Callable[[], Any]  # A file, or a ModelProto.
    feeds: Callable[[], list[Feed]]  # One for each data set.
    rule: Rule = Float32()
