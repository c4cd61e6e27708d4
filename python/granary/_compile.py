"""Runs `granary compile` and `granary check`."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ._load import StrPath, load
from ._model import Model
from ._program import in_python_terms, model_flags, run


def compile(
    path: StrPath,
    *,
    dims: Mapping[str, int] | None = None,
    bind: Mapping[str, Any] | None = None,
    state: Mapping[str, str] | None = None,
    last_position: Sequence[str] = (),
    target: str = "native",
    records: StrPath | None = None,
    flags: Sequence[str] = (),
    folder: StrPath | None = None,
    threads: int = 0,
) -> Model:
    """Compiles a model through the cache, and loads it.

    `dims`, `bind`, `state`, `last_position`, `target` and `records` are the flags of those names,
    and `flags` are any others. `bind` maps inputs to arrays, and `state` a pattern of inputs to the
    pattern of their outputs. With a `folder`, the model's files stay there for `load`.
    """
    if isinstance(last_position, str):
        raise TypeError("last_position must be a list of strings")
    if state is not None and not isinstance(state, Mapping):
        raise TypeError("state must be a dictionary from inputs to outputs")
    name = Path(path).stem
    arguments = [f"--state={inputs}={outputs}" for inputs, outputs in (state or {}).items()]
    arguments += [f"--last-position={output}" for output in last_position]
    if records is not None:
        arguments += ["--records", os.path.abspath(records)]
    # A loaded model outlives its files, and nothing can overwrite temporary ones.
    with TemporaryDirectory() as scratch:
        output = os.path.abspath(scratch if folder is None else folder)
        arguments += [f"--target={target}", *model_flags(dims, bind, flags, scratch)]
        run(["compile", "--name", name, "--output", output, *arguments, os.path.abspath(path)])
        return load(output, name=name, threads=threads, mmap=folder is None)


@dataclass(frozen=True)
class Finding:
    """One cause for which a model is refused, and the nodes, inputs or outputs that have it."""

    operator: str | None
    cause: str
    places: tuple[str, ...]


def check(
    path: StrPath,
    *,
    dims: Mapping[str, int] | None = None,
    bind: Mapping[str, Any] | None = None,
    flags: Sequence[str] = (),
) -> list[Finding]:
    """Returns every reason why `compile` would refuse the model, without compiling it."""
    with TemporaryDirectory() as scratch:
        arguments = [*model_flags(dims, bind, flags, scratch), os.path.abspath(path)]
        (model,) = json.loads(run(["check", "--json", *arguments], may_fail=True))["models"]
    return [
        Finding(each["operator"], in_python_terms(each["cause"]), tuple(each["places"]))
        for each in model["findings"]
    ]
