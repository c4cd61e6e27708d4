"""The part of ONNX Runtime's InferenceSession that libraries use."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._c_interface import ML_DTYPES, Cancelled, Error
from ._compile import compile
from ._load import StrPath
from ._model import Model
from ._ports import Port, numpy_type
from ._session_options import Recording, SessionOptions, unsupported_option

CPU_PROVIDER = "CPUExecutionProvider"

Providers = Sequence[str | tuple[str, Any]] | None


def _onnx_type(dtype: str) -> str:
    names = {"float32": "float", "float64": "double", "float8_e8m0fnu": "float8e8m0"}
    return f"tensor({names.get(dtype, dtype.replace('_', ''))})"


_PLAIN_TYPES = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
_PLAIN_TYPES += ["bool", "float16", "float32", "float64"]
NUMPY_NAMES = {_onnx_type(dtype): dtype for dtype in (*_PLAIN_TYPES, *ML_DTYPES)}


@dataclass(frozen=True)
class NodeArg:
    """An input or output. An extent that is neither fixed nor named is None."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def provider_names(providers: Providers) -> list[str]:
    return [each if isinstance(each, str) else each[0] for each in providers or ()]


class InferenceSession:
    """Compiles a model for this machine through the cache, and runs it as ONNX Runtime would."""

    def __init__(
        self,
        path_or_bytes: StrPath | bytes,
        sess_options: Any = None,
        providers: Providers = None,
        provider_options: object = None,
        **_tuning: object,
    ) -> None:
        self._options = options = sess_options or SessionOptions()
        if option := unsupported_option(options):
            raise Error(f"Granary cannot honour the session option {option}")
        if not isinstance(options, Recording):
            hidden = (
                "ONNX Runtime's SessionOptions hide their fixed dimensions and added initializers"
            )
            warnings.warn(f"{hidden}; use granary.SessionOptions", RuntimeWarning, stacklevel=2)
        self.set_providers(providers)
        # Optimum reads this attribute of ONNX Runtime's.
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        with TemporaryDirectory() as scratch:
            path = Path(self._model_path or Path(scratch, "model.onnx"))
            if isinstance(path_or_bytes, bytes):
                path.write_bytes(path_or_bytes)
            self._model = _compile(path, options)
        self._about = self._model._source.manifest["model"]
        for name in self._about.get("zip_map_outputs", ()):
            raise Error(
                f"output {name!r} is a ZipMap's dictionaries; `granary.compile` gives a matrix"
            )
        self._ports = self._model._ports

    def __getstate__(self) -> dict[str, Any]:
        # ONNX Runtime's own options cannot be pickled, and they have done their work.
        is_ours = isinstance(self._options, SessionOptions)
        return vars(self) | {"_options": self._options if is_ours else SessionOptions()}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[NDArray[Any]]:
        """Returns the outputs with these names, or all of them."""
        if run_options is not None and run_options.terminate:
            raise Cancelled("the run's options ask it to terminate")
        ports = self._ports
        try:
            inputs: list[Any] = ports.in_order((), input_feed)
            wanted = (
                [ports.output_positions[name] for name in output_names] if output_names else None
            )
        except TypeError as error:
            raise ValueError(str(error)) from None
        except KeyError as error:
            raise ValueError(f"the model has no output {error}") from None
        for index, given in enumerate(inputs):
            if type(given) is list:
                inputs[index] = np.array(given, numpy_type(ports.inputs[index]))
        arrays = self._model._call(inputs)
        return [arrays[position] for position in wanted] if wanted else arrays

    def get_inputs(self) -> list[NodeArg]:
        def names(port: Port) -> list[object]:
            return [x != f"{port.name}:{axis}" and x for axis, x in enumerate(port.shape)]

        return [_describe(port, names(port)) for port in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        declared = self._about.get("output_axes", {})
        named = {x for port in self.get_inputs() for x in port.shape}

        def names(port: Port) -> list[object]:
            own: list[object] = [x in named and x for x in port.shape]
            theirs = declared.get(port.name, ())
            return (
                [a or b for a, b in zip(theirs, own, strict=True)]
                if len(theirs) == len(own)
                else own
            )

        return [_describe(port, names(port)) for port in self._model.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Returns none, because every initializer is compiled in as a weight."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        texts = "producer_name", "graph_name", "domain", "doc_string", "graph_doc_string"
        producer, graph, domain, text, graph_text = (self._about.get(key, "") for key in texts)
        version, properties = self._about.get("model_version", 0), dict(self._model.metadata)
        return ModelMetadata(producer, graph, domain, text, graph_text, version, properties)

    def get_session_options(self) -> Any:
        return self._options

    def get_providers(self) -> list[str]:
        return [CPU_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU_PROVIDER: {}}

    def set_providers(self, providers: Providers = None, provider_options: object = None) -> None:
        """Warns, as ONNX Runtime does, if the first choice is a provider that it lacks."""
        if (first := next(iter(provider_names(providers)), CPU_PROVIDER)) != CPU_PROVIDER:
            warnings.warn(f"Granary has no {first}, and uses the CPU", RuntimeWarning, stacklevel=2)

    def enable_fallback(self) -> None:
        """Does nothing, since there is only one provider."""

    disable_fallback = enable_fallback


def _describe(port: Port, names: Sequence[Any]) -> NodeArg:
    shape = [
        x if isinstance(x, int) else name or None for x, name in zip(port.shape, names, strict=True)
    ]
    return NodeArg(port.name, _onnx_type(port.dtype), shape)


def _compile(path: Path, options: Any) -> Model:
    dims = dict(getattr(options, "fixed_dimensions", {}))
    while True:
        try:
            return compile(path, dims=dims, threads=max(options.intra_op_num_threads, 0))
        except Error as error:
            # One set of options may serve several models, so ONNX Runtime ignores the others' names.
            absent = [x for x in dims if f" {x}: the model has no such dimension" in str(error)]
            if not absent:
                raise
            del dims[absent[0]]
