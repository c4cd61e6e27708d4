"""A model's inputs and outputs, and the tensors that a call passes through them."""

import importlib
from collections.abc import Sequence
from ctypes import POINTER, byref
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._c_context import CContext
from ._c_interface import ML_DTYPES, CPort, Error, Library
from ._dlpack import Borrowed, Tensor
from ._outputs import OutputAllocator, array_at

UNKNOWN_EXTENT = -1

Arrays = tuple[NDArray[Any], ...]


@dataclass(frozen=True)
class Port:
    """An input or output. An extent that is not fixed is a variable, or a formula of variables."""

    name: str
    dtype: str
    shape: tuple[int | str, ...]


class Ports:
    def __init__(self, library: Library) -> None:
        self.inputs = tuple(map(_describe, library.ports("input")))
        self.outputs = tuple(map(_describe, library.ports("output")))
        self._allocators = [OutputAllocator() for _ in self.outputs]

    def borrow(self, inputs: Sequence[Tensor], named: dict[str, Tensor]) -> Borrowed:
        rest = [port.name for port in self.inputs[len(inputs) :]]
        if len(inputs) > len(self.inputs) or sorted(named) != sorted(rest):
            names = [port.name for port in self.inputs]
            given = f"{len(inputs)} in order, and by name {list(named)}"
            raise TypeError(f"the model's inputs are {names}, but it was given {given}")
        return Borrowed([_contiguous(each) for each in (*inputs, *(named[name] for name in rest))])

    def call(self, context: CContext, given: Borrowed, lease: object = None) -> Arrays:
        """Runs the model, and returns arrays that no later run overwrites.

        Outputs whose shapes depend on data are made in the context's memory. Given a `lease` that
        keeps other runs out of the context, they stay there and hold it. Otherwise they are copied.
        """
        ports = POINTER(CPort)()
        context.call("describe_outputs", *given.arguments, byref(ports))
        described = ports[: len(self.outputs)]
        shapes = [port.tensor.extents() for port in described]
        # This can fail, so it must come before the run changes the state.
        dtypes = list(map(_dtype, described))
        if any(UNKNOWN_EXTENT in shape for shape in shapes):
            context.call("run_in_context", *given.arguments, byref(ports))
            views = [_view(ports[index], dtype, lease) for index, dtype in enumerate(dtypes)]
            return tuple(views if lease else map(_copy, views, self._allocators))
        arrays = tuple(map(OutputAllocator.empty, self._allocators, shapes, dtypes))
        taken = Borrowed(arrays, to_write=True)
        context.call("run", *given.arguments, *taken.arguments)
        return arrays


def _describe(port: CPort) -> Port:
    shape = tuple(
        port.axis_names[axis].decode(errors="replace") if extent == UNKNOWN_EXTENT else extent
        for axis, extent in enumerate(port.tensor.extents())
    )
    return Port(port.name.decode(errors="replace"), port.tensor.dtype(), shape)


def _dtype(port: CPort) -> Any:
    dtype = port.tensor.dtype()
    if dtype not in ML_DTYPES:
        return dtype
    try:
        return getattr(importlib.import_module("ml_dtypes"), dtype)
    except (ImportError, AttributeError):
        missing = f"NumPy has no {dtype} for output {_describe(port).name!r}"
        raise Error(f"{missing}; install ml_dtypes 0.5 or later, or use Model.run") from None


def _contiguous(tensor: Any) -> Any:
    """Copies a NumPy array only if it is not contiguous, aligned and in native byte order."""
    if isinstance(tensor, np.ndarray):
        flags = tensor.flags
        if flags.c_contiguous and flags.aligned and tensor.dtype.isnative:
            return tensor
    elif not isinstance(tensor, np.generic):
        return tensor
    return np.require(tensor, tensor.dtype.newbyteorder("="), ["C_CONTIGUOUS", "ALIGNED"])


def _view(port: CPort, dtype: Any, owner: object) -> NDArray[Any]:
    if port.bytes == 0:
        return np.empty(port.tensor.extents(), dtype)
    return array_at(port.tensor.data, port.tensor.extents(), dtype, owner)


def _copy(view: NDArray[Any], allocator: OutputAllocator) -> NDArray[Any]:
    array = allocator.empty(view.shape, view.dtype)
    np.copyto(array, view)
    return array
