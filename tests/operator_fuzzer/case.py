"""A case is one node with its inputs. It can be written as a model."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper, parser

Random: TypeAlias = np.random.Generator
T = TypeVar("T")

MICROSOFT = "com.microsoft"
ML = "ai.onnx.ml"


@dataclass(frozen=True)
class Given:
    """An input of the model. Half of the cases leave the axes that `names` names symbolic."""

    array: Any
    names: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Stored:
    """An initializer."""

    array: Any


@dataclass(frozen=True)
class Case:
    domain: str
    operator: str
    inputs: list[Given | Stored | None]
    attributes: dict[str, Any] = field(default_factory=dict)  # One that is None is left out.
    outputs: tuple[bool, ...] = (True,)  # Says of each output whether the node names it.
    version: int = 1  # The opset of `domain`.
    # Each element of a float output may be off by atol + rtol * |expected|, and one of an integer
    # output by `steps`. Only an operator that rounds a float to an integer may need that.
    rtol: float = 1e-4
    atol: float = 1e-5
    steps: int = 0
    # ONNX Runtime cannot infer the type of every output. This gives some by their position.
    output_types: dict[int, Any] = field(default_factory=dict)
    # If ONNX Runtime has no kernel for the CPU, it runs these nodes instead. They are ONNX text, in
    # which the inputs are x0, x1, ... and the outputs y0, y1, ...
    equivalent: str = ""
    # Whether to compare with ONNX's reference evaluator, for what ONNX Runtime does not implement.
    is_judged_by_onnx: bool = False

    def feed(self) -> dict[str, Any]:
        return {f"x{i}": x.array for i, x in enumerate(self.inputs) if isinstance(x, Given)}

    def model(self, *, is_symbolic: bool) -> Any:
        inputs = [f"x{i}" if x else "" for i, x in enumerate(self.inputs)]
        outputs = [f"y{i}" if is_named else "" for i, is_named in enumerate(self.outputs)]
        for names in (inputs, outputs):
            while names and not names[-1]:
                names.pop()
        node = helper.make_node(
            self.operator, inputs, outputs, domain=self.domain, **self.attributes
        )
        graph = helper.make_graph([node], self.operator, [], [])
        for name, x in zip(inputs, self.inputs, strict=False):
            if isinstance(x, Stored):
                graph.initializer.append(numpy_helper.from_array(x.array, name))
            elif x:
                dims = x.names if is_symbolic else {}
                shape = [dims.get(axis, extent) for axis, extent in enumerate(x.array.shape)]
                dtype = helper.np_dtype_to_tensor_dtype(x.array.dtype)
                graph.input.append(helper.make_tensor_value_info(name, dtype, shape))
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs if name)
        for output in graph.output:
            if (declared := self.output_types.get(outputs.index(output.name))) is not None:
                output.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(declared)
        opsets = {"": 21} | {self.domain: self.version}
        imports = [helper.make_opsetid(domain, version) for domain, version in opsets.items()]
        return helper.make_model(graph, opset_imports=imports, ir_version=10)

    def reference(self, model: Any) -> Any:
        """Returns what ONNX Runtime runs for `model`."""
        copy = deepcopy(model)
        if self.equivalent:
            del copy.graph.node[:]
            copy.graph.node.extend(parser.parse_graph(f"g () => () {{ {self.equivalent} }}").node)
        return copy


Generator: TypeAlias = Callable[[Random], Case]


def chance(random: Random, probability: float = 0.5) -> bool:
    return bool(random.random() < probability)


def between(random: Random, low: int, high: int) -> int:
    """Both bounds are included."""
    return int(random.integers(low, high + 1))


def one_of(random: Random, *choices: T) -> T:
    return choices[int(random.integers(len(choices)))]


def normal(random: Random, *shape: int, scale: float = 1) -> Any:
    return random.normal(0, scale, shape).astype(np.float32)
