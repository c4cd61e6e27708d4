"""A loaded model, which is called like a function."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from ._c_interface import Handle, Library
from ._caller import Caller
from ._context import Context
from ._dlpack import Tensor
from ._ports import Outputs, abridge
from ._shared import SharedModel, seeds_from


@dataclass(frozen=True)
class Source:
    """Where a model came from."""

    name: str
    # Returns a function and its arguments, but for the threads, that load it in another process.
    reduce: Callable[[], tuple[Callable[..., "Model"], tuple[object, ...]]]
    manifest: Mapping[str, Any] = field(default_factory=dict)


class Model:
    """What `compile` and `load` return. Any number of threads may call one at once.

    Each call starts from fresh state. A `context` keeps the state from one call to the next.
    """

    def __init__(self, library: Library, weights: Handle, threads: int, source: Source) -> None:
        self._shared = SharedModel(library, weights, threads)
        self._ports = self._shared.ports
        self._source = source
        self.inputs, self.outputs = self._ports.inputs, self._ports.outputs
        self.metadata: dict[str, str] = dict(
            source.manifest.get("model", {}).get("metadata_props", {})
        )
        self._may_have_state = "state" in source.manifest or not source.manifest
        self._idle: deque[Caller] = deque()

    def __call__(self, /, *inputs: Tensor, **named: Tensor) -> Outputs:
        """Takes the inputs in order or by name, and returns new arrays for the outputs."""
        return self._ports.named(self._call(self._ports.in_order(inputs, named)))

    def run(self, inputs: Sequence[Tensor], out: Sequence[Tensor]) -> None:
        """Writes the outputs into the caller's tensors, which may be on the model's GPU."""
        given, caller = self._ports.in_order(inputs, {}), self._fresh_caller()
        try:
            caller.run(given, out)
        finally:
            self._idle.append(caller)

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

    def __repr__(self) -> str:
        inputs, outputs = (abridge(list(map(str, each))) for each in (self.inputs, self.outputs))
        target = f" for {name}" if (name := self._source.manifest.get("target")) else ""
        return f"<granary.Model {self._source.name!r}{target} ({inputs}) -> ({outputs})>"

    def __reduce__(self) -> tuple[Callable[..., "Model"], tuple[object, ...]]:
        function, arguments = self._source.reduce()
        return function, (*arguments, self._shared.threads)

    def _call(self, inputs: Sequence[Tensor]) -> list[NDArray[Any]]:
        caller = self._fresh_caller()
        try:
            return caller.call(inputs)
        finally:
            self._idle.append(caller)

    def _fresh_caller(self) -> Caller:
        try:
            while (caller := self._idle.pop()).context.is_inherited():
                pass
        except IndexError:
            caller = self._shared.create_caller()
        if self._may_have_state:
            caller.context.reset_state()
        caller.context.set_seed(next(self._shared.seeds))
        return caller
