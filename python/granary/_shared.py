"""What all the contexts of a model share."""

import itertools
import operator
import os
import weakref
from collections.abc import Iterator

from ._c_context import CContext
from ._c_interface import Handle, Library
from ._caller import Caller
from ._ports import Ports

# This is 2**64 over the golden ratio. Stepping by it keeps the calls after nearby seeds apart.
SEED_STEP = 0x9E37_79B9_7F4A_7C15


def seeds_from(seed: int) -> Iterator[int]:
    """Gives each call a seed of its own, so that it does not matter which C context it gets."""
    if not 0 <= (seed := operator.index(seed)) < 2**64:
        raise ValueError(f"the seed {seed} is not from 0 to 2**64 - 1")
    return itertools.count(seed, SEED_STEP)


class SharedModel:
    """Holds the code, the weights and the threads. It keeps none of its contexts alive."""

    def __init__(self, library: Library, weights: Handle, threads: int) -> None:
        if not 0 <= threads < 2**31:
            raise ValueError(f"there cannot be {threads} threads")
        self.ports = Ports(library)
        self.seeds = seeds_from(0)
        self._library, self._weights, self.threads = library, weights, threads
        self._start_pool()

    def create_caller(self) -> Caller:
        if self._process != os.getpid():  # Threads do not survive a fork.
            self._start_pool()
        context = CContext(self._library, self._weights, self._pool)
        self._contexts.add(weakref.ref(context, self._contexts.discard))
        return Caller(context, self.ports)

    def cancel(self) -> int:
        contexts = [reference() for reference in self._contexts.copy()]
        return sum(context.cancel() for context in contexts if context)

    def _start_pool(self) -> None:
        self._pool = Handle(self._library, "create_pool", "destroy_pool", self.threads)
        # A WeakSet could not be read while another thread adds to it.
        self._contexts: set[weakref.ref[CContext]] = set()
        self._process = os.getpid()
