"""A loaded model, which is called like a function."""

import ctypes
import importlib
import itertools
import json
import operator
import os
import weakref
from collections import deque
from collections.abc import Sequence
from ctypes import POINTER, byref
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._c_interface import ML_DTYPES, CPort, Error, Handle, Library, open_private_copy
from ._context import Context
from ._dlpack import Borrowed, Tensor
from ._outputs import OutputAllocator, array_at

StrPath = str | os.PathLike[str]

MANIFEST_VERSION = 1
UNKNOWN_EXTENT = -1
PAGE_BYTES = 4096
# This is 2**64 over the golden ratio. Stepping by it keeps the calls after nearby seeds apart.
SEED_STEP = 0x9E37_79B9_7F4A_7C15


@dataclass(frozen=True)
class Port:
    """An input or output. An extent that is not fixed is a variable, or a formula of variables."""

    name: str
    dtype: str
    shape: tuple[int | str, ...]


class Model:
    """What `compile` and `load` return. Any number of threads may call one at once."""

    def __init__(self, library: Library, weights: Handle, threads: int) -> None:
        if not 0 <= threads < 2**31:
            raise ValueError(f"there cannot be {threads} threads")
        self.inputs = tuple(map(_describe, library.ports("input")))
        self.outputs = tuple(map(_describe, library.ports("output")))
        self._library, self._threads = library, threads
        self._weights = weights
        self._allocators = [OutputAllocator() for _ in self.outputs]
        self._start_pool()
        self.set_seed(0)

    def __call__(self, /, *inputs: Tensor, **named: Tensor) -> tuple[NDArray[Any], ...]:
        """Takes the inputs in order or by name, and returns new arrays for the outputs."""
        given = self._borrow(inputs, named)
        lease = self._lease()
        ports = POINTER(CPort)()
        lease.context.call("describe_outputs", *given.arguments, byref(ports))
        described = ports[: len(self.outputs)]
        shapes = [port.tensor.extents() for port in described]
        if any(UNKNOWN_EXTENT in shape for shape in shapes):
            lease.context.call("run_in_context", *given.arguments, byref(ports))
            return tuple(_view(port, lease) for port in ports[: len(self.outputs)])
        arrays = tuple(map(OutputAllocator.empty, self._allocators, shapes, map(_dtype, described)))
        taken = Borrowed(arrays, to_write=True)
        lease.context.call("run", *given.arguments, *taken.arguments)
        return arrays

    def run(self, inputs: Sequence[Tensor], out: Sequence[Tensor]) -> None:
        """Writes the outputs into the caller's tensors, which may be on the model's GPU."""
        given, taken = self._borrow(inputs, {}), Borrowed(out, to_write=True)
        lease = self._lease()
        lease.context.call("run", *given.arguments, *taken.arguments)

    def set_seed(self, seed: int) -> None:
        """Restarts the model's random numbers. The same calls then draw the same again."""
        if not 0 <= (seed := operator.index(seed)) < 2**64:
            raise ValueError(f"the seed {seed} is not from 0 to 2**64 - 1")
        # Each call has a seed of its own, so that it does not matter which context it gets.
        self._seeds = itertools.count(seed, SEED_STEP)

    def cancel(self) -> int:
        """Makes the runs that are under way raise `Cancelled`, and returns how many there were."""
        return sum(context.cancel() for context in self._contexts)

    def _borrow(self, inputs: Sequence[Tensor], named: dict[str, Tensor]) -> Borrowed:
        rest = [port.name for port in self.inputs[len(inputs) :]]
        if len(inputs) > len(self.inputs) or sorted(named) != sorted(rest):
            names = [port.name for port in self.inputs]
            given = f"{len(inputs)} in order, and by name {list(named)}"
            raise TypeError(f"the model's inputs are {names}, but it was given {given}")
        return Borrowed([_contiguous(each) for each in (*inputs, *(named[name] for name in rest))])

    def _start_pool(self) -> None:
        self._pool = Handle(self._library, "create_pool", "destroy_pool", self._threads)
        self._contexts: list[Context] = []
        self._idle: deque[Context] = deque()
        self._process = os.getpid()

    def _lease(self) -> "_Lease":
        if self._process != os.getpid():  # Threads do not survive a fork.
            self._start_pool()
        try:
            context = self._idle.pop()
        except IndexError:
            context = Context(self._library, self._weights, self._pool)
            self._contexts.append(context)
        context.set_seed(next(self._seeds))
        lease = _Lease(context)
        weakref.finalize(lease, self._idle.append, context)
        return lease


@dataclass
class _Lease:
    """Reserves a context: no other call uses it for as long as this object lives."""

    context: Context


def load(
    folder: StrPath, *, name: str | None = None, threads: int = 0, mmap: bool = False
) -> Model:
    """Loads what `granary compile` wrote. With 0 threads, it uses one for each CPU.

    The model has its own copy of the files, unless `mmap` lets it share the weights with other
    processes.
    """
    folder = Path(folder)
    names = [path.stem for path in folder.glob("*.weights")] if name is None else [name]
    if len(names) != 1:
        found = f"name one of {sorted(names)}" if names else "there is no compiled model here"
        raise Error(f"{folder}: {found}")
    c_prefix = _c_prefix(folder / f"{names[0]}.json")
    library = Library(open_private_copy(folder / f"lib{names[0]}.so"), c_prefix)
    weights = folder / f"{names[0]}.weights"
    if mmap:
        return Model(library, Handle(library, "load", "unload", os.fsencode(weights)), threads)
    return Model(library, _load_copy(library, weights), threads)


def _load_copy(library: Library, weights: Path) -> Handle:
    try:
        size = weights.stat().st_size
        memory = np.zeros(size + 2 * PAGE_BYTES, np.uint8)
        copy = memory[-memory.ctypes.data % PAGE_BYTES :]
        with weights.open("rb") as file:
            size = file.readinto(copy.data)
        return Handle(library, "load_from_memory", "unload", copy.ctypes, ctypes.c_size_t(size))
    except OSError as error:
        raise Error(f"{weights}: cannot open: {error.strerror}") from None
    except Error as error:
        raise Error(str(error).replace("the weights in memory", str(weights))) from None


def _c_prefix(manifest: Path) -> str:
    try:
        fields = json.loads(manifest.read_bytes())
        if fields["version"] > MANIFEST_VERSION:
            raise Error(f"{manifest}: a newer Granary wrote it")
        return str(fields["c_prefix"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Error(f"{manifest}: cannot read it as a model's manifest: {error}") from None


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


def _view(port: CPort, lease: _Lease) -> NDArray[Any]:
    """Returns an array in the context's own memory. The array keeps the lease alive."""
    if port.bytes == 0:
        return np.empty(port.tensor.extents(), _dtype(port))
    return array_at(port.tensor.data, port.tensor.extents(), _dtype(port), lease)
