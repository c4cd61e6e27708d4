"""Runs the `granary` program, and puts what it says in Python's terms."""

import os
import re
import subprocess
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ._c_interface import ML_DTYPES, Error

PREFIX = Path(__file__).parent / "prefix"
"""The install prefix that holds the programs, the Bazel rules and the CMake package."""

KEYWORDS = {
    "--dim": "dims",
    "--bind": "bind",
    "--state": "state",
    "--last-position": "last_position",
}


def run(arguments: Sequence[str], *, may_fail: bool = False) -> str:
    """Returns the standard output. With `may_fail`, a failure is no error if there is some."""
    command = [str(PREFIX / "bin/granary"), *arguments]
    ended = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    errors = []
    for line in ended.stderr.splitlines():
        if line.startswith("granary: warning: "):
            warnings.warn(line.removeprefix("granary: warning: "), RuntimeWarning, stacklevel=3)
        else:
            errors.append(in_python_terms(line.removeprefix("granary: error: ")))
    if ended.returncode != 0 and not (may_fail and ended.stdout):
        raise Error("\n".join(errors) or f"granary ended with status {ended.returncode}")
    return ended.stdout


def in_python_terms(message: str) -> str:
    message = message.replace("`granary check`", "`granary.check(path)`")
    flags = "|".join(KEYWORDS)
    return re.sub(rf"(?<!\S)({flags})(?=[ :])", lambda flag: f"`{KEYWORDS[flag[0]]}=`", message)


def model_flags(
    dims: Mapping[str, int] | None,
    bind: Mapping[str, Any] | None,
    flags: Sequence[str],
    scratch: str,
) -> list[str]:
    """Returns the flags that every command takes, after saving the bound inputs in `scratch`."""
    if isinstance(flags, str):
        raise TypeError("flags must be a list of strings")
    arguments = [f"--dim={dim}={extent}" for dim, extent in (dims or {}).items()]
    for number, (name, value) in enumerate((bind or {}).items()):
        arguments.append(f"--bind={name}={save_tensor(Path(scratch, f'bound_{number}'), value)}")
    return [*arguments, *flags]


def save_tensor(stem: Path, tensor: Any) -> str:
    """Writes a file that the program reads, and returns its path."""
    array = np.asarray(tensor)
    if array.dtype.name in ML_DTYPES:
        # NumPy's format cannot name these types. Only their users need the onnx package.
        from onnx.numpy_helper import from_array

        stem.with_suffix(".pb").write_bytes(from_array(array).SerializeToString())
        return os.path.abspath(stem.with_suffix(".pb"))
    np.save(stem.with_suffix(".npy"), array, allow_pickle=False)
    return os.path.abspath(stem.with_suffix(".npy"))
