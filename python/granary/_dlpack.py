"""Borrows the memory of other libraries' tensors for the length of a call."""

import ctypes
from ctypes import c_char_p, c_uint32, c_void_p, py_object
from typing import Any, Protocol

from ._c_interface import CTensor

CUDA = 2
LEGACY_DEFAULT_STREAM = 1
READ_ONLY, IS_COPIED, IS_PADDED = 1, 2, 4

_capsule_name = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Tensor(Protocol):
    """Any tensor that supports DLPack, such as an array of NumPy, PyTorch, JAX or CuPy."""

    def __dlpack__(self, *, stream: Any = None) -> Any: ...

    def __dlpack_device__(self) -> tuple[Any, int]: ...


class _Versioned(ctypes.Structure):
    """DLPack's DLManagedTensorVersioned."""

    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", CTensor),
    )


def borrow(tensor: Tensor, to_write: bool) -> tuple[CTensor, object]:
    """Returns a view of the tensor, and what keeps it valid: a capsule, which is not consumed."""
    capsule = _export(tensor)
    return _view(capsule, to_write), capsule


def _export(tensor: Any) -> object:
    if not hasattr(tensor, "__dlpack__"):
        raise TypeError(f"expected a NumPy array or a DLPack tensor, not {type(tensor).__name__}")
    # The producer syncs with the legacy default stream, which a context's stream waits for.
    is_on_gpu = tensor.__dlpack_device__()[0] == CUDA
    stream = {"stream": LEGACY_DEFAULT_STREAM} if is_on_gpu else {}
    try:
        return tensor.__dlpack__(max_version=(1, 0), **stream)
    except TypeError:  # A producer from before DLPack 1.0 does not take `max_version`.
        return tensor.__dlpack__(**stream)


def _view(capsule: object, to_write: bool) -> CTensor:
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name)
    if name == b"dltensor":
        view, flags = CTensor.from_address(address), 0
    elif name == b"dltensor_versioned" and (managed := _Versioned.from_address(address)).major == 1:
        view, flags = managed.tensor, managed.flags
    else:
        raise BufferError("the tensor is in no version of DLPack that Granary knows")
    if to_write and flags & (READ_ONLY | IS_COPIED):
        raise BufferError("a tensor in `out` cannot be written")
    if view.bits < 8 and not flags & IS_PADDED:
        raise BufferError(f"the tensor packs elements of {view.bits} bits; each needs its own byte")
    return view
