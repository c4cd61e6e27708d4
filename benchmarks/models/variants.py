"""Writes the file that every engine gets: a model of the zoo, with its first data set's shapes.

Usage: python -m benchmarks.models.variants CASE CHANGE MODEL

CHANGE is "none", "retrained" to scale the weights, or "edited" for a Tanh after the middle layer.
"""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from .data_set import read_tensors

RETRAINED_SCALE = 1.001
LAYERS = ("Conv", "Gemm", "MatMul", "Add")


def declare_shapes(values: Iterable[Any], arrays: list[Any]) -> None:
    """Gives each of a graph's inputs or outputs the shape of its array."""
    for value, array in zip(values, arrays, strict=True):
        for dimension, extent in zip(value.type.tensor_type.shape.dim, array.shape, strict=True):
            dimension.dim_value = extent


def fix_shapes(graph: Any, data_set: Path) -> None:
    del graph.value_info[:]
    declare_shapes(graph.input, read_tensors(data_set, "input"))
    declare_shapes(graph.output, read_tensors(data_set, "output"))


def retrain(graph: Any) -> None:
    for tensor in graph.initializer:
        array = onnx.numpy_helper.to_array(tensor)
        if array.dtype == np.float32 and array.size > 1:
            tensor.CopyFrom(onnx.numpy_helper.from_array(array * RETRAINED_SCALE, tensor.name))


def edit(graph: Any) -> None:
    weights = {each.name for each in graph.initializer if each.data_type == onnx.TensorProto.FLOAT}
    layers = [
        position
        for position, node in enumerate(graph.node)
        if node.op_type in LAYERS and weights.intersection(node.input)
    ]
    position = layers[len(layers) // 2]
    result = graph.node[position].output[0]
    graph.node[position].output[0] = before = f"{result}_before_edit"
    graph.node.insert(position + 1, onnx.helper.make_node("Tanh", [before], [result]))


def write_model(case: Path, change: str, path: Path) -> None:
    model = onnx.load(case / "model.onnx")
    fix_shapes(model.graph, case / "test_data_set_0")
    {"none": lambda _: None, "retrained": retrain, "edited": edit}[change](model.graph)
    onnx.save(model, path, save_as_external_data=True, location=f"{path.name}.data")


if __name__ == "__main__":
    match sys.argv[1:]:
        case [case, change, path]:
            write_model(Path(case), change, Path(path))
        case _:
            sys.exit(__doc__)
