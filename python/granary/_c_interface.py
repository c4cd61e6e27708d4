"""A compiled model's C interface, as its header declares it."""

import ctypes
import os
import weakref
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_void_p
from pathlib import Path
from tempfile import TemporaryDirectory

ERROR_BYTES = 512


class Error(RuntimeError):
    """A model could not be compiled, loaded or run."""


class CTensor(ctypes.Structure):
    """GranaryTensor, which is DLPack's DLTensor."""

    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )

    def extents(self) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in range(self.ndim))

    def dtype(self) -> str:
        """NumPy's name for it."""
        kind = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 6: "bool"}[self.code]
        return kind if kind == "bool" else f"{kind}{self.bits}"


class CPort(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("tensor", CTensor),
        ("bytes", c_size_t),
        ("axis_names", POINTER(c_char_p)),
    )


class Handle:
    """Keeps alive the handles that it was made from, and destroys its own when it dies."""

    def __init__(self, library: "Library", create: str, destroy: str, *arguments: object) -> None:
        self._as_parameter_ = c_void_p()  # What ctypes passes for this object.
        library.call(create, *arguments, byref(self._as_parameter_))
        cleanup = weakref.finalize(
            self, library.destroy, destroy, self._as_parameter_, os.getpid(), arguments
        )
        # A daemon thread may still be running the model. The stubs take this property for a slot.
        cleanup.atexit = False  # type: ignore[misc]


class Library:
    def __init__(self, path: Path, c_prefix: str) -> None:
        self._c_prefix = c_prefix
        # For a path that it has seen, dlopen would answer with the code that was there before.
        with TemporaryDirectory() as folder:
            link = Path(folder, path.name)
            link.symlink_to(path.absolute())
            try:
                self._code = ctypes.CDLL(str(link))
            except OSError as error:
                raise Error(str(error).replace(str(link), str(path))) from None

    def call(self, name: str, *arguments: object) -> None:
        error = ctypes.create_string_buffer(ERROR_BYTES)
        if getattr(self._code, f"{self._c_prefix}_{name}")(*arguments, error) != 0:
            raise Error(error.value.decode(errors="replace"))

    def destroy(self, name: str, handle: c_void_p, owner: int, _kept_alive: object) -> None:
        # After a fork, a pool would wait for threads that only the parent has.
        if os.getpid() == owner:
            getattr(self._code, f"{self._c_prefix}_{name}")(handle)

    def ports(self, role: str) -> list[CPort]:
        port_at = getattr(self._code, f"{self._c_prefix}_{role}")
        port_at.restype = POINTER(CPort)
        ports: list[CPort] = []
        while port := port_at(c_size_t(len(ports))):
            ports.append(port.contents)
        return ports
