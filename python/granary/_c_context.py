"""The C interface's context: a model's state, and the working memory of one call at a time."""

import ctypes
import os
from collections.abc import Callable, Generator
from threading import get_ident, main_thread

from ._c_interface import Cancelled, Error, Handle, Library

ProgressHandler = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)


class CContext:
    """GranaryContext. A library that is too old for the functions of state has no state."""

    def __init__(self, library: Library, weights: Handle, pool: Handle) -> None:
        self._library = library
        self._handle = Handle(library, "create_context", "destroy_context", weights, pool)
        self._process = os.getpid()
        self._can_stop = library.function("cancel") is not None
        self._raised: list[BaseException] = []
        signals = _handle_signals(self._raised)
        next(signals)
        self._handler = ProgressHandler(signals.send)
        self._thread: int | None = None  # The one that made the last call.
        self._seed = ctypes.c_uint64()
        # A library that is too old for the function draws no random numbers.
        can_seed = library.function("set_seed") is not None
        self._set_seed = library.bind("set_seed", self._handle, self._seed) if can_seed else None
        has_state = library.function("reset_state") is not None
        self._reset = library.bind("reset_state", self._handle) if has_state else None

    def is_inherited(self) -> bool:
        """Says whether it was made before a fork, which its pool's threads did not survive."""
        return self._process != os.getpid()

    def set_seed(self, seed: int) -> None:
        """Takes the seed modulo 2**64."""
        self._seed.value = seed
        if self._set_seed:
            self._set_seed()

    def reset_state(self) -> None:
        if self._reset:
            self._reset()

    def state_length(self) -> int:
        length = ctypes.c_int64()
        if self._reset:
            self._library.call("state_length", self._handle, ctypes.byref(length))
        return length.value

    def truncate_state(self, length: int) -> None:
        if self._reset:
            self._library.call("truncate_state", self._handle, ctypes.c_int64(length))
        elif length:
            raise Error(f"the model has no state to cut to a length of {length}")

    def copy_state(self, into: "CContext") -> None:
        if self._reset:
            self._library.call("copy_state", self._handle, into._handle)

    def bind(self, name: str, *arguments: object) -> Callable[[], None]:
        """Prepares a call of a C function. On the main thread, a signal handler that raises
        cancels it.
        """
        function = self._library.bind(name, self._handle, *arguments)

        def call() -> None:
            if self._thread != get_ident():
                self._follow_thread()
            try:
                function()
            except Cancelled:
                if self._raised:
                    raise self._raised[0] from None
                raise
            finally:
                self._raised.clear()

        return call

    def _follow_thread(self) -> None:
        if self._can_stop:
            handler = self._handler if get_ident() == main_thread().ident else None
            self._library.call("set_progress_handler", self._handle, handler, None)
        self._thread = get_ident()

    def cancel(self) -> bool:
        if not self._can_stop:
            raise Error("this model is from before runs could be cancelled; compile it again")
        return bool(self._library.function("cancel")(self._handle))


def _handle_signals(raised: list[BaseException]) -> Generator[int, None, None]:
    """Runs the handlers of pending signals each time it is resumed, and yields whether one raised.

    A handler may run as soon as any Python code does. A function would not have entered its `try`
    by then, and ctypes would swallow the exception. A generator resumes inside its `try`.
    """
    while True:
        try:
            while True:
                yield len(raised)
                ctypes.pythonapi.PyErr_CheckSignals()
        except GeneratorExit:
            return
        except BaseException as error:  # noqa: BLE001 - The call raises it again.
            # Drop this frame from the traceback. Otherwise clearing the traceback's frames, as
            # unittest does, would close the generator.
            inner = error.__traceback__.tb_next if error.__traceback__ else None
            raised.append(error.with_traceback(inner))
