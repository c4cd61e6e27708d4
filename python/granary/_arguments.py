"""The lists of tensors that C functions take, which are kept from one call to the next."""

import ctypes
from collections.abc import Sequence
from ctypes import c_int64, c_size_t
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._c_interface import CTensor, code_and_bits
from ._dlpack import Tensor, borrow

CPU = 1
MAX_NUMPY_RANK = 64
COMPACT = 0x101  # NPY_ARRAY_C_CONTIGUOUS and NPY_ARRAY_ALIGNED.

# NumPy's C ABI puts the address of an array's data right after the object's header. Reading it there
# takes a tenth of the time of `array.ctypes.data`.
DATA_FIELD = object.__basicsize__
word_at = c_size_t.from_address


@cache
def _describe_type(dtype: np.dtype[Any]) -> tuple[int, int]:
    return code_and_bits(dtype.name)


class Arguments:
    """An array of GranaryTensor and its length. A NumPy array costs least if it is like the last."""

    def __init__(self, count: int) -> None:
        self._extents = [(c_int64 * MAX_NUMPY_RANK)() for _ in range(count)]
        self.for_c = (CTensor * count)(), c_size_t(count)
        self.slots: list[CTensor] = list(self.for_c[0])
        self.has_changed = True  # `take` sets this if a type or a shape may differ from the last.
        # The type and the shape that each slot has from a NumPy array.
        self._dtypes: list[object] = [None] * count
        self._shapes: list[tuple[int, ...]] = [()] * count

    def take(self, tensors: Sequence[Any], to_write: bool = False) -> list[object]:
        """Points the slots at the tensors, and returns what must outlive their use."""
        kept: list[object] = []
        dtypes, shapes = self._dtypes, self._shapes
        for index, tensor in enumerate(tensors):
            if (
                type(tensor) is not np.ndarray
                or tensor.dtype is not dtypes[index]
                or tensor.flags.num & COMPACT != COMPACT
                or to_write
            ):
                kept.append(self._take_any(index, tensor, to_write))
                continue
            slot = self.slots[index]
            slot.data = word_at(id(tensor) + DATA_FIELD).value
            if (shape := tensor.shape) != shapes[index]:
                self._extents[index][: len(shape)] = shapes[index] = shape
                slot.ndim, self.has_changed = len(shape), True
        return kept

    def _take_any(self, index: int, tensor: Tensor, to_write: bool) -> object:
        self.has_changed, self._dtypes[index] = True, None
        if not isinstance(tensor, np.ndarray | np.generic):
            ctypes.pointer(self.slots[index])[0], capsule = borrow(tensor, to_write)
            return capsule
        array, extents = _compact(tensor, to_write), self._extents[index]
        extents[: array.ndim] = self._shapes[index] = array.shape
        address = word_at(id(array) + DATA_FIELD).value
        code, bits = _describe_type(array.dtype)
        CTensor.__init__(
            self.slots[index], address, CPU, 0, array.ndim, code, bits, 1, extents, None, 0
        )
        self._dtypes[index] = array.dtype
        return array


def _compact(array: Any, to_write: bool) -> NDArray[Any]:
    """Copies an input only if it is not contiguous, aligned and in native byte order."""
    flags = array.flags
    is_compact = flags.c_contiguous and flags.aligned and array.dtype.isnative
    if isinstance(array, np.ndarray) and is_compact and (flags.writeable or not to_write):
        return array
    if to_write:
        raise BufferError("a tensor in `out` cannot be written, or is not contiguous")
    return np.require(array, array.dtype.newbyteorder("="), ["C_CONTIGUOUS", "ALIGNED"])
