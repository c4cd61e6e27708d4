"""The part of the package `granary` that calls a model, for the modules that Bazel generates.

It has a name of its own so that it does not hide the whole package from a program that uses both.
"""

import ctypes
import os
from pathlib import Path

from ._c_interface import Cancelled, Error, Handle, Library
from ._context import Context
from ._dlpack import Tensor
from ._model import Model, Source
from ._ports import Outputs, Port

__all__ = ["Cancelled", "Context", "Error", "Model", "Outputs", "Port", "Tensor"]

# This file is a link among the runfiles, so resolving it would lead out of them.
_RUNFILES = Path(os.path.abspath(__file__)).parents[2]


def load_from_runfiles(library: str, weights: str, c_prefix: str, threads: int) -> Model:
    """Uses both files where they are, since Bazel replaces its outputs and never overwrites them."""
    try:
        code = Library(ctypes.CDLL(str(_RUNFILES / library)), c_prefix)
    except OSError as error:
        raise Error(str(error)) from None
    handle = Handle(code, "load", "unload", os.fsencode(_RUNFILES / weights))
    source = Source(Path(weights).stem, lambda: (load_from_runfiles, (library, weights, c_prefix)))
    return Model(code, handle, threads, source)
