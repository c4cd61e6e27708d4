"""Granary and its peers. Each is a module that provides the functions of `Engine` or `Compiler`.

An engine runs in a `worker` process, which a benchmark drives through `client`. A module imports
its engine's packages when it is itself imported, so no figure includes that time. `comparison` lets
the engines take turns, and sets their figures side by side. `decoding` holds the engines
that keep a decoder's cache between calls.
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
# The other engines compile while they load, and leave no files.
COMPILERS = ("granary", "apache_tvm", "iree_cpu", "aot_inductor")

Inference = Callable[[], list[Any]]  # Runs the model, and returns its outputs as NumPy arrays.


@dataclass(frozen=True)
class Job:
    """A model for one engine to compile or load, and the folders to use."""

    case: Path  # The folder that holds the model's data sets.
    change: str  # The change from models/variants.py that `model` already has.
    model: Path
    output: Path  # `prepare` gets this folder empty, and `load` gets what the build left there.
    cache: Path  # The engine may keep files here between builds.
    records: Path | None = None  # What the engine's tuner wrote, if it ran.
    data_set: int = 0  # The number of the case's data set to run.
    results: Path | None = None  # If given, the first run's outputs are written to this folder.


class Engine(Protocol):
    def load(self, job: Job, inputs: list[Any], threads: int) -> Inference:
        """Loads the model. The caller must keep `inputs` alive, since they may not be copied."""

    def libraries(self) -> list[Path]:
        """Returns the runtime libraries that a program needs, besides those of C and C++."""


class Compiler(Engine, Protocol):
    def prepare(self, job: Job) -> Callable[[], object]:
        """Does the setup that is not timed, and returns a function that compiles the model."""


def engine_named(name: str) -> Compiler:
    return cast(Compiler, importlib.import_module(f"{__name__}.{name}"))
