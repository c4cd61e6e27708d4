"""Makes libraries that call ONNX Runtime run their models on Granary."""

import importlib
import inspect
import os
import threading
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

from ._c_interface import Error
from ._session import CPU_PROVIDER, InferenceSession, Providers, provider_names
from ._session_options import Recording

# It only serves operators that call a remote endpoint.
REMOTE_PROVIDER = "AzureExecutionProvider"

_moving = threading.Lock()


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
    # Each class extends the real one and stands under its name, for `isinstance`.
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
        if sess_options is None:
            sess_options = importlib.import_module("onnxruntime").SessionOptions()
        is_path = isinstance(path_or_bytes, str | os.PathLike)
        model = os.path.abspath(path_or_bytes) if is_path else path_or_bytes
        self._title = path_or_bytes if is_path else "a model in memory"
        self._arguments = (model, sess_options, providers, provider_options), rest
        self._source = _describe_source(model, sess_options)
        self._theirs: Any = None
        self._engine: Any = None
        try:
            _refuse_accelerators(providers)
            if not isinstance(sess_options, Recording):
                raise Error("SessionOptions was imported before replace_onnxruntime was called")
            if getattr(sess_options, "has_providers", bool)():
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
            if self._has_source_changed():
                raise
            refusal = str(error)
        # If the call is wrong, the caller gets the exception that it expects, and nothing moves.
        theirs = self._start_theirs()
        outputs = theirs.run(output_names, input_feed, run_options)
        self._move(refusal, theirs)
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

    def __getstate__(self) -> None:
        raise TypeError("cannot pickle an onnxruntime.InferenceSession")

    def _has_source_changed(self) -> bool:
        return self._source != _describe_source(*self._arguments[0][:2])

    def _start_theirs(self) -> Any:
        positional, named = self._arguments
        return real_session_class()(*positional, **named)

    def _move(self, reason: str, theirs: Any = None) -> None:
        with _moving:
            if self._theirs is not None:
                return
            # ONNX Runtime would read the model only now, and so might run another one.
            if self._has_source_changed():
                raise Error(
                    f"{self._title} needs ONNX Runtime, because {reason}, but its file or its "
                    "options have changed since the session was made"
                )
            self._engine = self._theirs = theirs or self._start_theirs()
        message = f"{self._title} stays on ONNX Runtime: {reason}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)


def _forwarding(name: str) -> Callable[..., Any]:
    def method(self: _Switching, /, *positional: Any, **named: Any) -> Any:
        if not hasattr(self._engine, name):
            self._move(f"{name} is called")
        return getattr(self._engine, name)(*positional, **named)

    return method


def _refuse_accelerators(providers: Providers) -> None:
    available = importlib.import_module("onnxruntime").get_available_providers()
    usable = (x for x in provider_names(providers) if x in available and x != REMOTE_PROVIDER)
    if (first := next(usable, CPU_PROVIDER)) != CPU_PROVIDER:
        raise Error(f"it asks for {first}")


def _describe_source(model: Any, options: Any) -> object:
    """Returns a value that changes whenever a session's model file or weights do."""
    calls = list(getattr(options, "unsupported", ()))
    if not isinstance(model, str) or not os.path.exists(model):
        return calls
    status = os.stat(model)
    return calls, status.st_ino, status.st_size, status.st_mtime_ns
