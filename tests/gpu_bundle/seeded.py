"""Small graphs on seeded data. Whatever a case's type, ONNX Runtime computes its outputs in f32."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
import onnx

from .case import PERIOD, TOLERANCES, Case, Makers, Sample, reference_outputs

TYPES = {"f32": np.float32, "tf32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}


@dataclass(frozen=True)
class Graph:
    inputs: str  # As in "a:n,37 b:37,5".
    nodes: str  # In ONNX's text syntax. The output is y.
    weights: str = ""  # In the same syntax as the inputs.
    lengths: tuple[int, ...] = (0,)  # Each sample's value of the symbolic extent n.
    kinds: tuple[str, ...] = tuple(TYPES)
    layers: int = 1  # Layers that round in sequence. The tolerance grows with the square root.
    peer: str = "-"


def read_shapes(text: str) -> dict[str, list[str]]:
    pairs = [word.split(":") for word in text.split()]
    return {name: extents.split(",") for name, extents in pairs}


def make_model(graph: Graph, weights: dict[str, Any], dtype: Any) -> Any:
    element = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
    element = element.lower()
    inputs = [f"{element}[{','.join(s)}] {name}" for name, s in read_shapes(graph.inputs).items()]
    model = onnx.parser.parse_model(
        '<ir_version: 11, opset_import: ["": 23]>'
        f"model ({', '.join(inputs)}) => ({element}[] y) {{ {graph.nodes} }}"
    )
    for name, weight in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight.astype(dtype), name))
    return onnx.shape_inference.infer_shapes(model, strict_mode=True)


def make_case(graph: Graph, kind: str) -> Case:
    random = np.random.default_rng(0)
    dtype = TYPES[kind]

    def draw(extents: list[str], length: int = 0, scale: float = 1) -> Any:
        shape = [length if extent == "n" else int(extent) for extent in extents]
        return np.resize(random.normal(0, scale, PERIOD).astype(dtype), shape)

    weights = {}
    for name, extents in read_shapes(graph.weights).items():
        # Scale by the fan-in, so that a layer's results are about as large as its inputs.
        terms = extents[:1] if len(extents) == 2 else extents[1:]
        weights[name] = draw(extents, scale=math.prod(map(int, terms)) ** -0.5)

    reference = make_model(graph, weights, np.float32)
    samples = []
    for length in graph.lengths:
        inputs = [draw(extents, length) for extents in read_shapes(graph.inputs).values()]
        [output] = reference_outputs(reference, [tensor.astype(np.float32) for tensor in inputs])
        for_peer = list(weights.values()) if graph.peer != "-" else []
        samples.append(Sample(inputs, [output.astype(dtype)], for_peer))
    tolerance = TOLERANCES[kind] * (1 if kind == "f32" else math.sqrt(graph.layers))
    precision = "tf32" if kind == "tf32" else "f32"
    return Case(make_model(graph, weights, dtype), samples, tolerance, precision, graph.peer)


def seeded_cases(folder: str, graphs: dict[str, Graph]) -> Makers:
    return {
        f"{folder}/{name}/{kind}": partial(make_case, graph, kind)
        for name, graph in graphs.items()
        for kind in graph.kinds
    }
