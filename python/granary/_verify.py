"""Runs `granary verify` with ONNX Runtime's outputs as the expected ones."""

import argparse
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ._c_interface import Error
from ._load import StrPath
from ._program import model_flags, run, save_tensor
from ._replace import real_session_class
from ._session import NUMPY_NAMES

# A random input's extent along a dimension that `dims` leaves open, unless that is its first axis.
RANDOM_EXTENT = 32


def verify(
    path: StrPath,
    inputs: Mapping[str, Any] | None = None,
    *,
    dims: Mapping[str, int] | None = None,
    original: StrPath | None = None,
    flags: Sequence[str] = (),
) -> str:
    """Compares the compiled model with ONNX Runtime, and raises `Error` if they differ.

    Any input that `inputs` lacks is random. `original` is the model that this one was quantised
    from, and `flags` are others of `granary verify`. It returns the verdict.
    """
    session = _open_reference(path)
    given = dict(inputs or {})
    if unknown := given.keys() - {port.name for port in session.get_inputs()}:
        raise TypeError(f"the model has no input {min(unknown)!r}")
    feed = _fill(session.get_inputs(), given, dims or {})
    try:
        outputs = session.run(None, feed)
    except Exception as error:  # Its exceptions have no base class of their own.
        raise Error(f"ONNX Runtime cannot run {path} on these inputs: {error}") from error
    with TemporaryDirectory() as scratch:
        data_set = Path(scratch, "test_data_set_0")
        data_set.mkdir()
        for role, tensors in ("input", feed.values()), ("output", map(_as_tensor, outputs)):
            for number, tensor in enumerate(tensors):
                save_tensor(data_set / f"{role}_{number}", tensor)
        arguments = [*model_flags(dims, None, flags, scratch), f"--model={os.path.abspath(path)}"]
        if original is not None:
            arguments += ["--original", os.path.abspath(original)]
        try:
            verdict = run(["verify", *arguments, scratch])
        except Error as error:
            raise Error(str(error).replace(f"{data_set}/", f"{path}: ")) from None
        return verdict.removeprefix(f"{scratch}: ").rstrip()


def _open_reference(path: StrPath) -> Any:
    try:
        return real_session_class()(os.fspath(path), providers=["CPUExecutionProvider"])
    except ImportError:
        raise Error("verifying against ONNX Runtime needs the onnxruntime package") from None
    except Exception as error:
        raise Error(f"ONNX Runtime cannot load {path}: {error}") from error


def _as_tensor(output: Any) -> Any:
    """A ZipMap gives a dictionary for each row, where Granary gives the matrix."""
    is_zipped = isinstance(output, list) and all(isinstance(row, dict) for row in output)
    return np.array([list(row.values()) for row in output], np.float32) if is_zipped else output


def _fill(ports: Sequence[Any], given: dict[str, Any], dims: Mapping[str, int]) -> dict[str, Any]:
    """Returns all the inputs in order. Random integers are 0 or 1, which suit ids and masks alike."""
    extents = dict(dims)
    for port in ports:
        if port.name in given:
            extents |= dict(zip(port.shape, np.shape(given[port.name]), strict=False))
    random = np.random.default_rng(0)

    def draw(port: Any) -> Any:
        if port.type not in NUMPY_NAMES:
            raise Error(f"input {port.name!r} is a {port.type}, which cannot be drawn at random")
        shape = []
        for axis, extent in enumerate(port.shape):
            name = extent if isinstance(extent, str) else f"{port.name}:{axis}"
            default = RANDOM_EXTENT if axis > 0 else 1
            shape.append(extent if isinstance(extent, int) else extents.setdefault(name, default))
        dtype = np.dtype(NUMPY_NAMES[port.type])
        values = random.normal(size=shape) if dtype.kind == "f" else random.integers(2, size=shape)
        return np.asarray(values, dtype)

    return {port.name: given[port.name] if port.name in given else draw(port) for port in ports}


def main(arguments: list[str]) -> int:
    """Is `granary verify --onnxruntime MODEL`. The flags that it does not know go to the program."""
    parser = argparse.ArgumentParser(prog="granary verify", allow_abbrev=False)
    parser.add_argument("--onnxruntime", type=Path, required=True, metavar="MODEL")
    parser.add_argument("--input", action="append", default=[], metavar="INPUT=FILE.npy")
    parser.add_argument("--dim", action="append", default=[], metavar="NAME=EXTENT")
    options, flags = parser.parse_known_args(arguments)
    try:
        dims = {name: int(extent) for name, _, extent in (x.rpartition("=") for x in options.dim)}
        inputs = {
            name: np.load(file) for name, _, file in (x.partition("=") for x in options.input)
        }
        print(
            f"{options.onnxruntime}: {verify(options.onnxruntime, inputs, dims=dims, flags=flags)}"
        )
    except (Error, OSError, TypeError, ValueError) as error:
        print(f"granary: error: {error}", file=sys.stderr)
        return 1
    return 0
