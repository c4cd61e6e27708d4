"""A context, which is called like its model and keeps the model's state between calls."""

import operator
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

from ._c_interface import Error
from ._dlpack import Tensor
from ._ports import Outputs
from ._shared import SharedModel, seeds_from


class Context:
    """What `Model.context` returns. It serves one call at a time, from any thread."""

    def __init__(self, model: SharedModel) -> None:
        self.inputs, self.outputs = model.ports.inputs, model.ports.outputs
        self._model = model
        self._caller = model.create_caller()
        self._seeds: Iterator[int] | None = None
        self._in_use = threading.Lock()
        # Threads that only read the state take turns here, instead of finding the context in use.
        self._reading = threading.RLock()

    def __call__(self, /, *inputs: Tensor, **named: Tensor) -> Outputs:
        """Does what calling the model does, from the state that earlier calls left."""
        given = self._model.ports.in_order(inputs, named)
        with self._claim():
            self._seed_next_run()
            return self._model.ports.named(self._caller.call(given, keeps_state=True))

    def run(self, inputs: Sequence[Tensor], out: Sequence[Tensor]) -> None:
        """Does what `Model.run` does, from the state that earlier calls left."""
        given = self._model.ports.in_order(inputs, {})
        with self._claim():
            self._seed_next_run()
            self._caller.run(given, out)

    @property
    def length(self) -> int:
        """The number of positions in the cache, or 0 if the model appends to no state."""
        self._follow_fork()
        with self._reading, self._claim():
            return self._caller.context.state_length()

    def reset(self) -> None:
        """Makes the state that of a new context."""
        with self._claim():
            self._caller.context.reset_state()

    def truncate(self, length: int) -> None:
        """Keeps the first `length` positions. It cannot undo a run that replaced some state."""
        if not 0 <= (length := operator.index(length)) < 2**63:
            raise ValueError(f"a state cannot have a length of {length}")
        with self._claim():
            self._caller.context.truncate_state(length)

    def copy(self) -> "Context":
        """Returns a new context with the same state. Many threads may copy one at once."""
        copy = Context(self._model)
        self._follow_fork()
        with self._reading, self._claim():
            self._caller.context.copy_state(copy._caller.context)
        return copy

    def __copy__(self) -> "Context":
        return self.copy()

    def __deepcopy__(self, _memo: object) -> "Context":
        return self.copy()

    def set_seed(self, seed: int) -> None:
        """Gives the context random numbers of its own. Until then it draws the model's."""
        self._seeds = seeds_from(seed)

    def cancel(self) -> bool:
        """Makes the run that is under way raise `Cancelled`, and returns whether there was one."""
        return self._caller.context.cancel()

    def _seed_next_run(self) -> None:
        self._caller.context.set_seed(next(self._seeds or self._model.seeds))

    def _claim(self) -> AbstractContextManager[object]:
        """Returns the lock for a `with`, since Ctrl-C could leave one held after `acquire`.

        C has a guard too, but a call is several of its functions, and then reads their results.
        """
        self._follow_fork()
        if self._in_use.locked():
            raise Error("the context is in use; give each thread its own")
        return self._in_use

    def _follow_fork(self) -> None:
        """Moves the state to a context that has threads in this process."""
        if self._caller.context.is_inherited():
            caller = self._model.create_caller()
            self._caller.context.copy_state(caller.context)
            # The threads that held the old locks are gone.
            self._in_use, self._reading = threading.Lock(), threading.RLock()
            self._caller = caller
