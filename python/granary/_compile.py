"""Runs `granary compile`."""

import os
import subprocess
import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from ._c_interface import Error
from ._model import Model, StrPath, load

PREFIX = Path(__file__).parent / "prefix"
"""The install prefix that holds the programs, the Bazel rules and the CMake package."""


def compile(
    path: StrPath,
    *,
    dims: Mapping[str, int] | None = None,
    state: Mapping[str, str] | None = None,
    last_position: Sequence[str] = (),
    target: str = "native",
    records: StrPath | None = None,
    flags: Sequence[str] = (),
    folder: StrPath | None = None,
    threads: int = 0,
) -> Model:
    """Compiles a model through the cache, and loads it.

    `dims`, `state`, `last_position`, `target` and `records` are the flags of those names, and
    `flags` are any others. `state` maps a pattern of inputs to the pattern of their outputs. With a
    `folder`, the model's files stay there for `load`.
    """
    for keyword, strings in ("flags", flags), ("last_position", last_position):
        if isinstance(strings, str):
            raise TypeError(f"{keyword} must be a list of strings")
    if state is not None and not isinstance(state, Mapping):
        raise TypeError("state must be a dictionary from inputs to outputs")
    name = Path(path).stem
    arguments = [f"--dim={dim}={extent}" for dim, extent in (dims or {}).items()]
    arguments += [f"--state={inputs}={outputs}" for inputs, outputs in (state or {}).items()]
    arguments += [f"--last-position={output}" for output in last_position]
    if records is not None:
        arguments += ["--records", os.path.abspath(records)]
    arguments += [f"--target={target}", *flags, os.path.abspath(path)]
    # A loaded model outlives its files, and nothing can overwrite temporary ones.
    with TemporaryDirectory() if folder is None else nullcontext(folder) as output:
        _run(["compile", "--name", name, "--output", os.path.abspath(output), *arguments])
        return load(output, name=name, threads=threads, mmap=folder is None)


def _run(arguments: list[str]) -> None:
    command = [str(PREFIX / "bin/granary"), *arguments]
    ended = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    errors = []
    for line in ended.stderr.splitlines():
        if line.startswith("granary: warning: "):
            warnings.warn(line.removeprefix("granary: warning: "), RuntimeWarning, stacklevel=3)
        else:
            errors.append(line.removeprefix("granary: error: "))
    if ended.returncode != 0:
        raise Error("\n".join(errors) or f"granary ended with status {ended.returncode}")
