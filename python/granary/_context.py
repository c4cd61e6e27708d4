"""A context, which is called like its model and keeps the model's state between calls."""

import operator
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

from ._c_interface import Error
from ._dlpack import Borrowed, Tensor
from ._ports import Arrays
from ._shared import SharedModel, seeds_from


class Context:
    """What `Model.context` returns. It serves one call at a time, from any thread."""

    def __init__(self, model: SharedModel) -> None:
        self.inputs, self.outputs = model.ports.inputs, model.ports.outputs
        self._model = model
        self._context = model.create_context()
        self._seeds: Iterator[int] | None = None
        self._in_use = threading.Lock()
        # Threads that only read the state take turns here, instead of finding the context in use.
        self._reading = threading.RLock()

    def __call__(self, /, *inputs: Tensor, **named: Tensor) -> Arrays:
        """Does what calling the model does, from the state that earlier calls left."""
        given = self._model.ports.borrow(inputs, named)
        with self._claim():
            self._seed_next_run()
            return self._model.ports.call(self._context, given)

    def run(self, inputs: Sequence[Tensor], out: Sequence[Tensor]) -> None:
        """Does what `Model.run` does, from the state that earlier calls left."""
        given, taken = self._model.ports.borrow(inputs, {}), Borrowed(out, to_write=True)
        with self._claim():
            self._seed_next_run()
            self._context.call("run", *given.arguments, *taken.arguments)

    @property
    def length(self) -> int:
        """The number of positions in the cache, or 0 if the model appends to no state."""
        self._follow_fork()
        with self._reading, self._claim():
            return self._context.state_length()

    def reset(self) -> None:
        """Makes the state that of a new context."""
        with self._claim():
            self._context.reset_state()

    def truncate(self, length: int) -> None:
        """Keeps the first `length` positions. It cannot undo a run that replaced some state."""
        if not 0 <= (length := operator.index(length)) < 2**63:
            raise ValueError(f"a state cannot have a length of {length}")
        with self._claim():
            self._context.truncate_state(length)

    def copy(self) -> "Context":
        """Returns a new context with the same state. Many threads may copy one at once."""
        copy = Context(self._model)
        self._follow_fork()
        with self._reading, self._claim():
            self._context.copy_state(copy._context)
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
        return self._context.cancel()

    def _seed_next_run(self) -> None:
        self._context.set_seed(next(self._seeds or self._model.seeds))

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
        if self._context.is_inherited():
            context = self._model.create_context()
            self._context.copy_state(context)
            # The threads that held the old locks are gone.
            self._in_use, self._reading = threading.Lock(), threading.RLock()
            self._context = context
