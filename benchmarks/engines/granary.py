"""Granary, through its C interface. GRANARY names the program."""

import ctypes
import os
from collections.abc import Callable
from ctypes import POINTER, byref, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from ..process import run
from . import Inference, Job

ERROR_BYTES = 512
NUMPY_KINDS = {0: "i", 1: "u", 2: "f", 6: "b"}


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", c_void_p),
        ("byte_offset", c_uint64),
    )

    def allocate(self) -> Any:
        return np.empty(self.shape[: self.ndim], f"{NUMPY_KINDS[self.code]}{self.bits // 8}")


class Port(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("tensor", Tensor))


def ports(describe: Any) -> Any:
    describe.restype = POINTER(Port)
    tensors: list[Tensor] = []
    while port := describe(c_size_t(len(tensors))):
        tensors.append(port.contents.tensor)
    return (Tensor * len(tensors))(*tensors)


def prepare(job: Job) -> Callable[[], object]:
    options: list[str | Path] = ["--name", "model", "-o", job.output, "--cache", job.cache]
    if job.records:
        options += ["--records", job.records]
    return lambda: run([os.environ["GRANARY"], "compile", job.model, *options])


def load(job: Job, inputs: list[Any], threads: int) -> Inference:
    library = ctypes.CDLL(str(job.output / "libmodel.so"))
    error = ctypes.create_string_buffer(ERROR_BYTES)

    def call(function: Any, *arguments: object) -> None:
        if function(*arguments, error) != 0:
            raise RuntimeError(error.value.decode())

    model, pool, context = c_void_p(), c_void_p(), c_void_p()
    call(library.model_load, bytes(job.output / "model.weights"), byref(model))
    call(library.model_create_pool, c_int(threads), byref(pool))
    call(library.model_create_context, model, pool, byref(context))
    sources, results = ports(library.model_input), ports(library.model_output)
    outputs = [tensor.allocate() for tensor in results]
    for tensor, array in zip([*sources, *results], inputs + outputs, strict=True):
        tensor.data = array.ctypes.data

    def infer() -> list[Any]:
        counts = c_size_t(len(inputs)), c_size_t(len(outputs))
        call(library.model_run, context, sources, counts[0], results, counts[1])
        return outputs

    return infer


def libraries() -> list[Path]:
    return []
