"""Runs models in ONNX Runtime, or in ONNX's own evaluator, which give the expected outputs."""

from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnx import numpy_helper, version_converter
from onnx.reference import ReferenceEvaluator

from .data_set import as_tensor

Feed = dict[str, Any]  # Arrays by name. A model ignores those that it has no input for.


def open_session(
    model: Path, threads: int = 0, *, optimises: bool = True, edited: bytes | None = None
) -> Any:
    """Loads a model on the CPU. With 0 threads, it uses every core.

    `edited` takes the place of the file's content, and shares its external data.
    """
    options = onnxruntime.SessionOptions()
    levels = onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = (
        levels.ORT_ENABLE_ALL if optimises else levels.ORT_DISABLE_ALL
    )
    options.intra_op_num_threads = threads
    if edited:
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, str(model.parent))
    return onnxruntime.InferenceSession(
        edited or model, options, providers=["CPUExecutionProvider"]
    )


def inputs_of(session: Any, feed: Feed) -> Feed:
    """Returns the arrays that the model takes, in the order of its inputs."""
    return {port.name: feed[port.name] for port in session.get_inputs()}


def outputs_of(session: Any, feed: Feed) -> Feed:
    """Runs the model, and returns its outputs in their order."""
    names = [port.name for port in session.get_outputs()]
    outputs = session.run(names, inputs_of(session, feed))
    return dict(zip(names, map(as_tensor, outputs), strict=True))


def evaluate_in_float64(path: Path, feed: Feed) -> list[Any]:
    """Runs a model whose inputs are floats, and which has no casts or subgraphs."""
    # The evaluator gives some operators their newest meaning, whatever the model's opset.
    model = version_converter.convert_version(onnx.load(path), 17)
    attributes = (attribute for node in model.graph.node for attribute in node.attribute)
    for tensor in [*model.graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            wide = numpy_helper.to_array(tensor).astype("float64")
            tensor.CopyFrom(numpy_helper.from_array(wide, tensor.name))
    inputs = {port.name: feed[port.name].astype("float64") for port in model.graph.input}
    return list(ReferenceEvaluator(model).run(None, inputs))
