"""A loaded model, which is called like a function."""

import ctypes
import json
import os
import weakref
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ._c_context import CContext
from ._c_interface import Error, Handle, Library, open_private_copy
from ._context import Context
from ._dlpack import Borrowed, Tensor
from ._ports import Arrays
from ._shared import SharedModel, seeds_from

StrPath = str | os.PathLike[str]

MANIFEST_VERSION = 1
PAGE_BYTES = 4096


class Model:
    """What `compile` and `load` return. Any number of threads may call one at once.

    Each call starts from fresh state. A `context` keeps the state from one call to the next.
    """

    def __init__(self, library: Library, weights: Handle, threads: int) -> None:
        self._shared = SharedModel(library, weights, threads)
        self._ports = self._shared.ports
        self.inputs, self.outputs = self._ports.inputs, self._ports.outputs
        self._idle: deque[CContext] = deque()

    def __call__(self, /, *inputs: Tensor, **named: Tensor) -> Arrays:
        """Takes the inputs in order or by name, and returns new arrays for the outputs."""
        given = self._ports.borrow(inputs, named)
        lease = self._lease()
        return self._ports.call(lease.context, given, lease)

    def run(self, inputs: Sequence[Tensor], out: Sequence[Tensor]) -> None:
        """Writes the outputs into the caller's tensors, which may be on the model's GPU."""
        given, taken = self._ports.borrow(inputs, {}), Borrowed(out, to_write=True)
        lease = self._lease()
        lease.context.call("run", *given.arguments, *taken.arguments)

    def context(self) -> Context:
        """Returns a context with fresh state, which shares the model's weights and threads."""
        return Context(self._shared)

    def set_seed(self, seed: int) -> None:
        """Restarts the model's random numbers. The same calls then draw the same again."""
        self._shared.seeds = seeds_from(seed)

    def cancel(self) -> int:
        """Makes the runs that are under way raise `Cancelled`, and returns how many there were.

        That includes the runs of its contexts.
        """
        return self._shared.cancel()

    def _lease(self) -> "_Lease":
        context = self._idle_context()
        context.reset_state()
        context.set_seed(next(self._shared.seeds))
        lease = _Lease(context)
        weakref.finalize(lease, self._idle.append, context)
        return lease

    def _idle_context(self) -> CContext:
        with suppress(IndexError):
            while True:
                if not (context := self._idle.pop()).is_inherited():
                    return context
        return self._shared.create_context()


@dataclass
class _Lease:
    """Reserves a context: no other call uses it for as long as this object lives."""

    context: CContext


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
