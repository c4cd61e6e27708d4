"""Passes tensors through one C context. What a call prepares serves the next of the same shapes."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import POINTER, byref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import DATA_FIELD, Arguments, word_at
from ._c_context import CContext
from ._c_interface import CPort, CTensor, Error
from ._dlpack import Tensor
from ._outputs import OutputAllocator, array_at
from ._ports import UNKNOWN_EXTENT, Ports, numpy_type


class _Output:
    """An output's slot, and what makes its arrays."""

    __slots__ = ("allocator", "dtype", "extents", "make", "rank", "shape", "slot")

    def __init__(
        self, slot: CTensor, described: CTensor, dtype: np.dtype[Any], allocator: OutputAllocator
    ) -> None:
        # The slot shares the extents that the context fills in whenever it describes its outputs.
        ctypes.pointer(slot)[0] = described
        self.slot, self.dtype, self.allocator = slot, dtype, allocator
        self.extents, self.rank = described.shape, described.ndim
        self.shape: list[int] | None = None
        self.make: Callable[[], NDArray[Any]]

    def follow_shape(self) -> bool:
        """Returns whether the shape is known."""
        if (shape := self.extents[: self.rank]) != self.shape:
            if UNKNOWN_EXTENT in shape:
                return False
            self.shape, self.make = shape, self.allocator.maker(shape, self.dtype)
        return True


class Caller:
    """It serves one call at a time, and holds no tensor between calls."""

    def __init__(self, context: CContext, ports: Ports) -> None:
        self.context = context
        self._ports = ports
        self._inputs, self._results = Arguments(len(ports.inputs)), Arguments(len(ports.outputs))
        self._out = Arguments(len(ports.outputs))
        self._described = POINTER(CPort)()
        self._outputs: list[_Output] = []
        self._are_shapes_known = False
        given, described = self._inputs.for_c, byref(self._described)
        self._describe_outputs = context.bind("describe_outputs", *given, described)
        self._run_in_context = context.bind("run_in_context", *given, described)
        self._run = context.bind("run", *given, *self._results.for_c)
        self._run_into = context.bind("run", *given, *self._out.for_c)

    def call(self, inputs: Sequence[Tensor], keeps_state: bool = False) -> list[NDArray[Any]]:
        """Returns arrays that no later run overwrites, and that hold no other memory."""
        _kept = self._inputs.take(inputs)
        if self._inputs.has_changed or keeps_state:
            self._describe_outputs()
            # This can fail, so it must come before the run changes the state.
            self._outputs = self._outputs or list(
                map(self._new_output, range(len(self._ports.outputs)))
            )
            self._are_shapes_known = all(map(_Output.follow_shape, self._outputs))
            self._inputs.has_changed = False
        if not self._are_shapes_known:
            self._run_in_context()
            return list(map(self._copy_output, range(len(self._outputs))))
        arrays = []
        for output in self._outputs:
            arrays.append(array := output.make())
            output.slot.data = word_at(id(array) + DATA_FIELD).value
        self._run()
        return arrays

    def run(self, inputs: Sequence[Tensor], out: Sequence[Tensor]) -> None:
        if len(out) != len(self._ports.outputs):
            raise Error(f"the number of outputs is {len(out)}, expected {len(self._ports.outputs)}")
        _kept = self._inputs.take(inputs), self._out.take(out, to_write=True)
        self._run_into()

    def _new_output(self, index: int) -> _Output:
        dtype, allocator = numpy_type(self._ports.outputs[index]), self._ports.allocators[index]
        return _Output(self._results.slots[index], self._described[index].tensor, dtype, allocator)

    def _copy_output(self, index: int) -> NDArray[Any]:
        # Now that every output has a shape, the context lays their extents out afresh.
        output, tensor = self._outputs[index], self._described[index].tensor
        if (array := output.allocator.maker(tensor.extents(), output.dtype)()).size:
            np.copyto(array, array_at(tensor.data, array.shape, output.dtype, self))
        return array
