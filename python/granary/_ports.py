"""A model's inputs and outputs."""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from ._c_interface import ML_DTYPES, CPort, Error, Library
from ._dlpack import Tensor
from ._outputs import OutputAllocator

UNKNOWN_EXTENT = -1


@dataclass(frozen=True)
class Port:
    """An input or output. An extent that is not fixed is a dimension's name, or a formula of them."""

    name: str
    dtype: str
    shape: tuple[int | str, ...]

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype}[{', '.join(map(str, self.shape))}]"


class Outputs(tuple[NDArray[Any], ...]):
    """The results of a call. It is a tuple in the model's order, which a name can index too."""

    _positions: Mapping[str, int] = {}

    def __contains__(self, key: object) -> bool:
        return key in self._positions if isinstance(key, str) else super().__contains__(key)

    @overload
    def __getitem__(self, key: SupportsIndex | str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, key: slice) -> tuple[NDArray[Any], ...]: ...
    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            if key not in self._positions:
                raise KeyError(f"the model has no output {key!r}; it has {self.keys()}")
            key = self._positions[key]
        return tuple.__getitem__(self, key)

    def keys(self) -> list[str]:
        """Returns the names, so that `dict(outputs)` works."""
        return list(self._positions)


class Ports:
    def __init__(self, library: Library) -> None:
        self.inputs = tuple(map(_describe, library.ports("input")))
        self.outputs = tuple(map(_describe, library.ports("output")))
        self.input_names = [port.name for port in self.inputs]
        self.output_positions = {port.name: index for index, port in enumerate(self.outputs)}
        self.allocators = [OutputAllocator() for _ in self.outputs]

    def in_order(self, inputs: Sequence[Tensor], named: Mapping[str, Tensor]) -> list[Tensor]:
        names = self.input_names
        if len(inputs) + len(named) == len(names):
            try:
                rest = map(named.__getitem__, names[len(inputs) :] if inputs else names)
                return [*inputs, *rest]
            except KeyError:
                pass
        if len(inputs) > len(names):
            raise TypeError(f"the model has {len(names)} inputs, but was given {len(inputs)}")
        for name in named:
            if name in names[: len(inputs)]:
                raise TypeError(f"input {name!r} is given twice")
            if name not in names:
                raise TypeError(f"the model has no input {name!r}; it has {_first_few(names)}")
        missing = [name for name in names[len(inputs) :] if name not in named]
        noun, verb = ("input", "is") if len(missing) == 1 else ("inputs", "are")
        raise TypeError(f"{noun} {_first_few(missing)} {verb} missing")

    def named(self, arrays: list[NDArray[Any]]) -> Outputs:
        outputs = Outputs(arrays)
        outputs._positions = self.output_positions
        return outputs


def abridge(texts: Sequence[str], most: int = 6) -> str:
    """Joins the texts, of which a decoder may have hundreds."""
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def _first_few(names: list[str]) -> str:
    return abridge(list(map(repr, names))) or "none"


def _describe(port: CPort) -> Port:
    shape = tuple(
        port.axis_names[axis].decode(errors="replace") if extent == UNKNOWN_EXTENT else extent
        for axis, extent in enumerate(port.tensor.extents())
    )
    return Port(port.name.decode(errors="replace"), port.tensor.dtype(), shape)


def numpy_type(port: Port) -> np.dtype[Any]:
    if port.dtype not in ML_DTYPES:
        return np.dtype(port.dtype)
    try:
        return np.dtype(getattr(importlib.import_module("ml_dtypes"), port.dtype))
    except (ImportError, AttributeError):
        missing = f"NumPy has no {port.dtype} for output {port.name!r}"
        raise Error(f"{missing}; install ml_dtypes 0.5 or later, or use Model.run") from None
