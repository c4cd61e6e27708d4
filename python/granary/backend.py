"""ONNX's backend interface, for `onnx.backend.test` and other tools that take one."""

# Without onnx installed, mypy treats its classes as Any.
# mypy: allow-subclassing-any

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend.base import Backend, BackendRep, namedtupledict

from ._c_interface import Error
from ._compile import check, compile
from ._model import Model

# An input that decides a rank or a window, such as a list of axes, has no more elements than this.
MAX_BOUND_ELEMENTS = 32


def _on_file(function: Any, model: Any, **options: Any) -> Any:
    with TemporaryDirectory() as folder:
        onnx.save(model, path := Path(folder, "model.onnx"))
        return function(path, **options)


def _may_bind(refusal: str) -> bool:
    return "`bind=`" in refusal


class GranaryRep(BackendRep):
    """A model whose ranks depend on its small inputs is compiled for each new value of them."""

    def __init__(self, model: Any, options: dict[str, Any]) -> None:
        self._proto, self._options = model, options
        weights = {tensor.name for tensor in model.graph.initializer}
        self._names = [value.name for value in model.graph.input if value.name not in weights]
        self._outputs = namedtupledict("Outputs", [value.name for value in model.graph.output])
        self._model: Model | None = None
        self._bound: dict[str, Any] = {}
        try:
            self._model = _on_file(compile, model, **options)
        except Error as error:
            if not _may_bind(str(error)):
                raise

    def run(self, inputs: Any, **_ignored: Any) -> tuple[Any, ...]:
        """Takes the inputs as a list, a dictionary or a lone array."""
        if not isinstance(inputs, Mapping):
            listed = inputs if isinstance(inputs, Sequence) else [inputs]
            inputs = dict(zip(self._names, listed, strict=True))
        arrays = {name: np.asarray(value) for name, value in inputs.items()}
        is_same = all(
            np.array_equal(arrays.get(name, ()), old) for name, old in self._bound.items()
        )
        model = self._model if self._model and is_same else self._compile_for(arrays)
        free = {name: array for name, array in arrays.items() if name not in self._bound}
        outputs: tuple[Any, ...] = self._outputs(*model(**free))
        return outputs

    def _compile_for(self, arrays: dict[str, Any]) -> Model:
        small = {
            k: x.copy() for k, x in arrays.items() if x.ndim <= 1 and x.size <= MAX_BOUND_ELEMENTS
        }
        integers = {name: array for name, array in small.items() if array.dtype.kind in "iub"}
        try:
            model, self._bound = (
                _on_file(compile, self._proto, bind=integers, **self._options),
                integers,
            )
        except Error:
            model, self._bound = _on_file(compile, self._proto, bind=small, **self._options), small
        self._model = model
        return model  # type: ignore[no-any-return]


class GranaryBackend(Backend):
    @classmethod
    def is_compatible(cls, model: Any, device: str = "CPU", **_ignored: Any) -> bool:
        findings = _on_file(check, model)
        return cls.supports_device(device) and all(_may_bind(each.cause) for each in findings)

    @classmethod
    def prepare(cls, model: Any, device: str = "CPU", **options: Any) -> GranaryRep:
        """Passes `dims`, `records`, `flags` and `threads` on to `granary.compile`."""
        if not cls.supports_device(device):
            raise Error(f"the backend runs on the CPU, not on {device}")
        known = {
            key: options[key] for key in options.keys() & {"dims", "records", "flags", "threads"}
        }
        return GranaryRep(model, known)

    @classmethod
    def run_node(
        cls, node: Any, inputs: Any, device: str = "CPU", outputs_info: Any = None, **options: Any
    ) -> tuple[Any, ...]:
        arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in filter(None, node.output)]
        version = options.get("opset_version", 1 if node.domain else onnx.defs.onnx_opset_version())
        opsets = {"": onnx.defs.onnx_opset_version()} | {node.domain: version}
        model = helper.make_model(
            helper.make_graph([node], "node", ports, results),
            opset_imports=[helper.make_opsetid(*each) for each in opsets.items()],
        )
        return cls.prepare(model, device, **options).run(arrays)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"


is_compatible = GranaryBackend.is_compatible
prepare = GranaryBackend.prepare
run_model = GranaryBackend.run_model
run_node = GranaryBackend.run_node
supports_device = GranaryBackend.supports_device
