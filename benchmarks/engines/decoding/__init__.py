"""Engines that generate tokens, and keep a decoder's key-value cache between calls.

`granary` and `onnx_runtime` each provide a `load` that returns a `Decoder`, and run in a `worker`
process. `llama_cpp` is timed by its own program. All compute the logits of the last position only.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ...models.reference import Feed


@dataclass(frozen=True)
class DecodingJob:
    model: Path  # The ONNX file.
    compiled: Path  # The folder that Granary compiled it into.
    threads: int
    encoder_outputs: Feed  # These inputs are the same at every step.


class Decoder(Protocol):
    def reset(self, capacity: int) -> None:
        """Empties the cache. Until the next reset, it will hold at most `capacity` positions."""

    def truncate(self, length: int) -> None:
        """Keeps the first `length` positions of the cache."""

    def run(self, feed: Feed) -> Any:
        """Appends to the cache, and returns the logits. The model takes the inputs that it has."""
