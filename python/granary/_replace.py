"""Makes libraries that call ONNX Runtime run their models on Granary."""

import importlib
import inspect
import threading
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

from ._c_interface import Error
from ._session import CPU_PROVIDER, InferenceSession, Providers, provider_names
from ._session_options import Recording

# The second only serves operators that call a remote endpoint.
HOST_PROVIDERS = (CPU_PROVIDER, "AzureExecutionProvider")

_starting = threading.Lock()


@cache
def real_session_class() -> Any:
    return importlib.import_module("onnxruntime").InferenceSession


@cache
def replace_onnxruntime() -> None:
    """Replaces `onnxruntime.InferenceSession`. Call it before importing a library that uses that.

    A session that needs anything that Granary lacks stays on ONNX Runtime, and warns once.
    """
    try:
        onnxruntime: Any = importlib.import_module("onnxruntime")
    except ImportError:
        raise Error("there is no onnxruntime to replace; use granary.InferenceSession") from None
    methods = {
        name: _forwarding(name)
        for name, _ in inspect.getmembers(real_session_class(), inspect.isfunction)
        if not name.startswith("_") and not hasattr(_Switching, name)
    }
    # Each class extends the real one and stands under its name, for `isinstance` and for pickle.
    for name, mixin, members in (
        ("InferenceSession", _Switching, methods),
        ("SessionOptions", Recording, {}),
        ("RunOptions", _RecordingAdapters, {}),
        ("IOBinding", _LazyBinding, {}),
    ):
        real = getattr(onnxruntime, name)
        replacement = type(real)(name, (mixin, real), members | {"__module__": "onnxruntime"})
        setattr(onnxruntime, name, replacement)


class _RecordingAdapters:
    def add_active_adapter(self, adapter: object) -> None:
        self.has_adapter = True
        super().add_active_adapter(adapter)  # type: ignore[misc]


class _LazyBinding:
    """Starts at its first use, because Optimum makes a binding even if it will use none."""

    def __init__(self, session: Any) -> None:
        self._unstarted = session

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") or (session := vars(self).pop("_unstarted", None)) is None:
            raise AttributeError(f"'IOBinding' object has no attribute {name!r}")
        if isinstance(session, _Switching):
            session._move("it uses I/O binding")
        super().__init__(session)  # type: ignore[call-arg]
        return getattr(self, name)


class _Switching:
    """Sends a session's calls to Granary until one needs ONNX Runtime, and from then on there."""

    def __init__(
        self,
        path_or_bytes: Any,
        sess_options: Any = None,
        providers: Providers = None,
        provider_options: Any = None,
        **rest: Any,
    ) -> None:
        self._arguments = (path_or_bytes, sess_options, providers, provider_options), rest
        self._theirs: Any = None
        self._engine: Any = None
        try:
            _refuse_accelerators(providers)
            if sess_options is not None and not isinstance(sess_options, Recording):
                raise Error("SessionOptions was imported before replace_onnxruntime was called")
            if sess_options is not None and getattr(sess_options, "has_providers", bool)():
                raise Error("its options choose providers")
            self._engine = InferenceSession(path_or_bytes, sess_options)
        except (Error, TypeError) as refusal:
            self._move(str(refusal))

    def run(self, output_names: Any, input_feed: Any, run_options: Any = None) -> Any:
        if (engine := self._engine) is self._theirs:
            return engine.run(output_names, input_feed, run_options)
        try:
            if getattr(run_options, "has_adapter", False):
                raise Error("a run asks for a LoRA adapter")
            return engine.run(output_names, input_feed, run_options)
        except (Error, TypeError, ValueError, BufferError) as error:
            refusal = str(error)
        # If the call is wrong, the caller gets the exception that it expects, and nothing moves.
        outputs = self._start_theirs().run(output_names, input_feed, run_options)
        self._move(refusal)
        return outputs

    def set_providers(self, providers: Providers = None, provider_options: Any = None) -> None:
        try:
            _refuse_accelerators(providers)
        except Error as refusal:
            self._move(str(refusal))
        if self._engine is self._theirs:
            self._engine.set_providers(providers, provider_options)

    def __getattr__(self, name: str) -> Any:
        """Gives the private attributes that some libraries read."""
        engine = vars(self).get("_engine")
        if not hasattr(engine, name) and engine and name[0] == "_" and name[-1] != "_":
            self._move(f"its attribute {name} is used")
        return getattr(vars(self).get("_engine"), name)

    def _start_theirs(self) -> Any:
        with _starting:
            if self._theirs is None:
                positional, named = self._arguments
                self._theirs = real_session_class()(*positional, **named)
        return self._theirs

    def _move(self, reason: str) -> None:
        if self._engine is self._start_theirs():
            return
        self._engine = self._theirs
        model = self._arguments[0][0]
        title = "a model in memory" if isinstance(model, bytes) else model
        warnings.warn(f"{title} stays on ONNX Runtime: {reason}", RuntimeWarning, stacklevel=3)


def _forwarding(name: str) -> Callable[..., Any]:
    def method(self: _Switching, /, *positional: Any, **named: Any) -> Any:
        if not hasattr(self._engine, name):
            self._move(f"{name} is called")
        return getattr(self._engine, name)(*positional, **named)

    return method


def _refuse_accelerators(providers: Providers) -> None:
    available = importlib.import_module("onnxruntime").get_available_providers()
    first = next((name for name in provider_names(providers) if name in available), CPU_PROVIDER)
    if first not in HOST_PROVIDERS:
        raise Error(f"it asks for {first}")
