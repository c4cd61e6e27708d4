"""Writes ONNX's test data to share/onnx in this Python's prefix.

ONNX's package holds its operator cases as code. Each becomes a folder in node/, in the layout of
ONNX's model tests, with its relative and absolute tolerance in tolerance.txt.

A case has the newest opset that changed its operator. Where that is newer than Granary reads, the
operator would go untested, so what ONNX's version converter makes of the case is added.
"""

import shutil
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx
from onnx import numpy_helper, version_converter
from onnx.backend.test.loader import DATA_DIR, load_node_model_tests

NEWEST_OPSET = 27  # As kNewestOpset in the ONNX importer.
ENCODERS = {
    "map_type": numpy_helper.from_dict,
    "optional_type": numpy_helper.from_optional,
    "sequence_type": numpy_helper.from_list,
    "tensor_type": numpy_helper.from_array,
}
CONVERSION_ERRORS = (
    RuntimeError,
    version_converter.ConvertError,
    onnx.checker.ValidationError,
    onnx.shape_inference.InferenceError,
)


def encode(value: Any, port: Any) -> bytes:
    if not isinstance(value, onnx.TensorProto):
        value = ENCODERS[port.type.WhichOneof("value")](value, port.name)
    return bytes(value.SerializeToString())


def write_case(case: Any, folder: Path) -> None:
    folder.mkdir(parents=True)
    onnx.save(case.model, folder / "model.onnx")
    (folder / "tolerance.txt").write_text(f"{case.rtol} {case.atol}\n")
    graph = case.model.graph
    for number, (inputs, outputs) in enumerate(case.data_sets):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir()
        sides = ("input", inputs, graph.input), ("output", outputs, graph.output)
        for role, values, ports in sides:
            for index, (value, port) in enumerate(zip(values, ports, strict=True)):
                (data_set / f"{role}_{index}.pb").write_bytes(encode(value, port))


def converted(model: Any) -> Any | None:
    """Nothing if the model needs no conversion, or if the older operator cannot do its work."""
    is_too_new = any(o.version > NEWEST_OPSET for o in model.opset_import if not o.domain)
    if not is_too_new or len(model.graph.node) > 1:
        return None
    try:
        older = version_converter.convert_version(model, NEWEST_OPSET)
        onnx.checker.check_model(older, full_check=True)
    except CONVERSION_ERRORS:
        return None
    return older


def main() -> None:
    data = Path(sys.prefix, "share/onnx")
    # Cases overflow and divide by zero on purpose.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        cases = load_node_model_tests()
    for case in cases:
        write_case(case, data / "node" / case.name)
        if older := converted(case.model):
            write_case(replace(case, model=older), data / "node" / f"{case.name}_converted")
    shutil.copytree(Path(DATA_DIR, "light"), data / "light")


if __name__ == "__main__":
    main()
