"""Granary, called through its C interface. The environment variable GRANARY names the program.

This uses the Python package's binding but not its `Model`, in order to time what a C program does:
the library is opened in place, the weights are mapped, and the tensors are described only once.
"""

import ctypes
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from granary._c_interface import Handle, Library, tensor_list

from ..harness.process import run
from . import Inference, Job


def prepare(job: Job) -> Callable[[], object]:
    options: list[str | Path] = ["--name", "model", "-o", job.output, "--cache", job.cache]
    if job.records:
        options += ["--records", job.records]
    return lambda: run([os.environ["GRANARY"], "compile", job.model, *options])


def load(job: Job, inputs: list[Any], threads: int) -> Inference:
    library = Library(ctypes.CDLL(str(job.output / "libmodel.so")), c_prefix="model")
    weights = Handle(library, "load", "unload", bytes(job.output / "model.weights"))
    pool = Handle(library, "create_pool", "destroy_pool", threads)
    context = Handle(library, "create_context", "destroy_context", weights, pool)

    sources, source_count = tensor_list([port.tensor for port in library.ports("input")])
    results, result_count = tensor_list([port.tensor for port in library.ports("output")])
    outputs = [np.empty(tensor.extents(), tensor.dtype()) for tensor in results]
    for tensor, array in zip([*sources, *results], inputs + outputs, strict=True):
        tensor.data = array.ctypes.data
    run_model = library.bind("run", context, sources, source_count, results, result_count)

    def infer() -> list[Any]:
        run_model()
        return outputs

    return infer


def libraries() -> list[Path]:
    return []
