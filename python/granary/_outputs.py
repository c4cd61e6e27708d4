"""Memory for a model's outputs."""

import ctypes
import math
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The C library returns freed memory to the system, also that of many small arrays together. Below
# this size, their page faults cost less than keeping them does.
MIN_RECYCLED_BYTES = 16 << 10
CACHE_LINE_BYTES = 64


def array_at(address: int, shape: Sequence[int], dtype: Any, owner: object) -> NDArray[Any]:
    """Returns an array in the owner's memory. It and its views keep the owner alive."""
    memory: Any = (ctypes.c_char * (math.prod(shape) * np.dtype(dtype).itemsize)).from_address(
        address
    )
    memory.owner = owner
    return np.frombuffer(memory, dtype).reshape(shape)


class OutputAllocator:
    """Makes the arrays for one output, and keeps the memory of the last that was dropped.

    Fresh memory costs a page fault for every 4 KB, which can be a third of a decoder's call.
    """

    def __init__(self) -> None:
        self._spare: deque[NDArray[np.uint8]] = deque(maxlen=1)

    def maker(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Callable[[], NDArray[Any]]:
        """Returns a function that makes such arrays, whose elements are not initialised."""
        size = math.prod(shape) * dtype.itemsize
        if size < MIN_RECYCLED_BYTES:
            return partial(np.empty, shape, dtype)
        return partial(self._recycled, shape, dtype, size)

    def _recycled(self, shape: Sequence[int], dtype: np.dtype[Any], size: int) -> NDArray[Any]:
        loan = _Loan()
        block = self._block(size + CACHE_LINE_BYTES)
        weakref.finalize(loan, self._spare.append, block)
        address = block.ctypes.data
        return array_at(address + -address % CACHE_LINE_BYTES, shape, dtype, (loan, block))

    def _block(self, size: int) -> NDArray[np.uint8]:
        with suppress(IndexError):
            if size <= (block := self._spare.pop()).size <= 2 * size:
                return block
        # A key-value cache grows a little with each call.
        return np.empty(size + size // 8, np.uint8)


class _Loan:
    """Lives for as long as an array uses a block."""
