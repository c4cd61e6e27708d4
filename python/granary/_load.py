"""Loads a model from a compiled folder, or from the bytes that its pickle holds."""

import ctypes
import json
import mmap as memory_map
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._c_interface import Error, Handle, Library, open_private_copy
from ._model import Model, Source

StrPath = str | os.PathLike[str]

MANIFEST_VERSION = 1
PAGE_BYTES = 4096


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
    manifest = _read_manifest(folder / f"{names[0]}.json")
    with _opening(library := folder / f"lib{names[0]}.so"):
        code = library.read_bytes()
    with _opening(path := folder / f"{names[0]}.weights"), path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if mmap and size:
            # The library maps this very file, whatever replaces it in the folder meanwhile.
            mapped = memory_map.mmap(file.fileno(), size, access=memory_map.ACCESS_READ)
            weights = np.frombuffer(mapped, np.uint8)
            return _open(path, manifest, code, weights, threads, f"/proc/self/fd/{file.fileno()}")
        weights = _aligned_bytes(size)
        return _open(path, manifest, code, weights[: file.readinto(weights.data)], threads)


def _unpickle(path: Path, manifest: Any, code: bytes, pickled: Any, threads: int) -> Model:
    weights = _aligned_bytes(len(pickled))
    weights[:] = pickled
    return _open(path, manifest, code, weights, threads)


def _open(
    path: Path, manifest: Any, code: bytes, weights: Any, threads: int, mapped: str | None = None
) -> Model:
    """Loads the weights that came from `path`, by mapping the file `mapped` if that is given."""
    shared = open_private_copy(code, path.with_name(f"lib{path.stem}.so"))
    library = Library(shared, manifest["c_prefix"])
    try:
        if mapped:
            handle = Handle(library, "load", "unload", os.fsencode(mapped))
        else:
            size = ctypes.c_size_t(weights.size)
            handle = Handle(library, "load_from_memory", "unload", weights.ctypes, size)
    except Error as error:
        raise Error(str(error).replace(mapped or "the weights in memory", str(path))) from None
    source = Source(path.stem, lambda: (_unpickle, (path, manifest, code, weights)), manifest)
    return Model(library, handle, threads, source)


def _aligned_bytes(size: int) -> NDArray[np.uint8]:
    memory = np.zeros(size + 2 * PAGE_BYTES, np.uint8)
    return memory[-memory.ctypes.data % PAGE_BYTES :][:size]


@contextmanager
def _opening(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"{path}: cannot open: {error.strerror}") from None


def _read_manifest(path: Path) -> Any:
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["version"] > MANIFEST_VERSION:
            raise Error(f"{path}: a newer Granary wrote it")
        return manifest | {"c_prefix": str(manifest["c_prefix"])}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Error(f"{path}: cannot read it as a model's manifest: {error}") from None
