"""The ctypes binding of a compiled model's C interface, on which `Model` is built."""

import ctypes
import os
import re
import struct
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_void_p
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

ERROR_BYTES = 512
CANCELLED = 10
MFD_CLOEXEC = 1
ELF_HEADER = struct.Struct("<4s36xQ10xHH")  # The magic, then e_shoff, e_shentsize and e_shnum.

# DLPack's code and number of bits for each type that NumPy has only from the ml_dtypes package.
ML_DTYPES = {
    "bfloat16": (4, 16),
    "float8_e4m3fn": (10, 8),
    "float8_e4m3fnuz": (11, 8),
    "float8_e5m2": (12, 8),
    "float8_e5m2fnuz": (13, 8),
    "float8_e8m0fnu": (14, 8),
    "float6_e2m3fn": (15, 6),
    "float6_e3m2fn": (16, 6),
    "float4_e2m1fn": (17, 4),
    "int4": (0, 4),
    "int2": (0, 2),
    "uint4": (1, 4),
    "uint2": (1, 2),
}

_LIBC = ctypes.CDLL(None, use_errno=True)


class Error(RuntimeError):
    """A model could not be compiled, loaded or run."""


class Cancelled(Error):
    """`Model.cancel` or `Context.cancel` stopped the call."""


@cache
def _dtype_name(code: int, bits: int) -> str:
    for name, code_and_bits in ML_DTYPES.items():
        if code_and_bits == (code, bits):
            return name
    kind = {0: "int", 1: "uint", 2: "float", 6: "bool"}[code]
    return kind if kind == "bool" else f"{kind}{bits}"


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
        return tuple(self.shape[: self.ndim])

    def dtype(self) -> str:
        """Returns NumPy's name for the element type."""
        return _dtype_name(self.code, self.bits)


class CPort(ctypes.Structure):
    """GranaryPort, which describes an input or an output."""

    _fields_ = (
        ("name", c_char_p),
        ("tensor", CTensor),
        ("bytes", c_size_t),
        ("axis_names", POINTER(c_char_p)),
    )


def code_and_bits(dtype: str) -> tuple[int, int]:
    """Returns DLPack's description of the type that NumPy calls `dtype`."""
    if dtype == "bool":
        return 6, 8
    if match := re.fullmatch(r"(int|uint|float)(8|16|32|64)", dtype):
        return ("int", "uint", "float").index(match[1]), int(match[2])
    if dtype not in ML_DTYPES:
        raise TypeError(f"no model takes an array of {dtype}")
    return ML_DTYPES[dtype]


def _in_python_terms(message: str) -> str:
    """Rewrites what the C interface says about its own calls and types."""
    message = message.replace("so call run_in_context", "so call the model instead of its `run`")
    names = {"i": "int", "u": "uint", "f": "float", "bf": "bfloat"}
    return re.sub(
        r"(?<=has type )(bf|[iuf])(?=\d)|(?<=, expected )(bf|[iuf])(?=\d+\w*$)",
        lambda match: names[match[0]],
        message,
    )


class Handle:
    """Owns a C object, which the function `create` makes from `arguments` and `destroy` frees.

    The library and the arguments, which may be other handles, stay alive until it is freed.
    """

    def __init__(self, library: "Library", create: str, destroy: str, *arguments: object) -> None:
        self._as_parameter_ = c_void_p()  # ctypes passes this in place of the handle.
        library.call(create, *arguments, byref(self._as_parameter_))
        cleanup = weakref.finalize(
            self, library.destroy, destroy, self._as_parameter_, os.getpid(), arguments
        )
        # Free nothing at exit, when a daemon thread may still be running the model. The type stubs
        # wrongly declare this property as a slot.
        cleanup.atexit = False  # type: ignore[misc]


class Library:
    """A model's code. It owns the open shared library, and closes it when nothing uses it."""

    def __init__(self, code: ctypes.CDLL, c_prefix: str) -> None:
        self._code, self._c_prefix = code, c_prefix
        cleanup = weakref.finalize(self, _LIBC.dlclose, c_void_p(self._code._handle))
        cleanup.atexit = False  # type: ignore[misc]

    def function(self, name: str) -> Any:
        """Returns a function by its unprefixed name, or None if the library is too old for it."""
        return getattr(self._code, f"{self._c_prefix}_{name}", None)

    def bind(self, name: str, *arguments: object) -> Callable[[], None]:
        """Prepares a call of a function whose last parameter is a GranaryError.

        The result makes the call and raises `Error` if it fails. It may be called many times, but
        by only one thread at a time.
        """
        function = getattr(self._code, f"{self._c_prefix}_{name}")
        error = ctypes.create_string_buffer(ERROR_BYTES)
        # ctypes converts these faster than it does handles. The closure keeps those alive.
        converted = (*(getattr(each, "_as_parameter_", each) for each in arguments), byref(error))

        def call(_kept_alive: object = arguments) -> None:
            if status := function(*converted):
                kind = Cancelled if status == CANCELLED else Error
                raise kind(_in_python_terms(error.value.decode(errors="replace")))

        return call

    def call(self, name: str, *arguments: object) -> None:
        self.bind(name, *arguments)()

    def destroy(self, name: str, handle: c_void_p, owner: int, _kept_alive: object) -> None:
        # A forked child has neither the parent's threads nor its GPU.
        if os.getpid() == owner:
            getattr(self._code, f"{self._c_prefix}_{name}")(handle)

    def ports(self, role: str) -> list[CPort]:
        """Returns the model's ports in order. The role is "input" or "output"."""
        port_at = getattr(self._code, f"{self._c_prefix}_{role}")
        port_at.restype = POINTER(CPort)
        ports: list[CPort] = []
        while port := port_at(c_size_t(len(ports))):
            ports.append(port.contents)
        return ports


def open_private_copy(code: bytes, path: Path) -> ctypes.CDLL:
    """Opens the bytes of the shared library at `path`, and raises `Error` if they are damaged.

    Opening the file itself would crash the process once the file was overwritten. Besides, dlopen
    returns the code that it loaded earlier for a path or a file that it has already seen.
    """
    header = code[: ELF_HEADER.size].ljust(ELF_HEADER.size, b"\xff")
    magic, sections_start, section_bytes, sections = ELF_HEADER.unpack(header)
    # The section headers come last. Loading a truncated library would raise a signal.
    if magic != b"\x7fELF" or len(code) < sections_start + sections * section_bytes:
        raise Error(f"{path} is not a whole shared library")
    try:
        with _file_in_memory(path.name, code) as copy, TemporaryDirectory() as folder:
            link = Path(folder, path.name)
            link.symlink_to(f"/proc/self/fd/{copy.fileno()}")
            try:
                return ctypes.CDLL(str(link))
            except OSError as error:
                raise Error(str(error).replace(str(link), str(path))) from None
    except OSError as error:
        raise Error(f"{path}: cannot open: {error.strerror}") from None


@contextmanager
def _file_in_memory(name: str, content: bytes) -> Iterator[BinaryIO]:
    """Makes a memfd, because a temporary folder's file system may forbid running code."""
    # Some builds of Python lack os.memfd_create.
    descriptor = _LIBC.memfd_create(os.fsencode(name)[:200], MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    with open(descriptor, "w+b") as file:
        file.write(content)
        file.flush()
        yield file
