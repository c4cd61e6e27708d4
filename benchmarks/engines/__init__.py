"""Granary and its peers, each a module that provides what `Engine` lists.

A module imports its engine when it is itself imported, so no figure includes that time.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, cast

TITLES = {
    "granary": "Granary",
    "onnx_runtime": "ONNX Runtime",
    "open_vino": "OpenVINO",
    "apache_tvm": "TVM",
    "iree_cpu": "IREE",
    "aot_inductor": "AOTInductor",
}
# The others compile while they load, and leave no files.
COMPILERS = ("granary", "apache_tvm", "iree_cpu", "aot_inductor")

Inference = Callable[[], list[Any]]  # Gives the outputs, as NumPy arrays.


@dataclass(frozen=True)
class Job:
    case: Path  # Its folder in the zoo.
    change: str  # As in `changes`, and `model` has it already.
    model: Path
    output: Path  # An empty folder for a compiler, and then what it left there.
    cache: Path  # For whatever it keeps between builds.
    records: Path | None = None  # What its tuner wrote.


class Engine(Protocol):
    def load(self, job: Job, inputs: list[Any], threads: int) -> Inference: ...

    def libraries(self) -> list[Path]:
        """What a program needs besides the output, the C and C++ libraries, and Python."""


class Compiler(Engine, Protocol):
    def prepare(self, job: Job) -> Callable[[], object]:
        """Gives the build, so that only it is timed."""


def engine_named(name: str) -> Compiler:
    return cast(Compiler, importlib.import_module(f"{__name__}.{name}"))
