"""Writes ONNX's test data to share/onnx in this Python's prefix.

ONNX's package holds its operator cases as code. Each becomes a folder in node/, in the layout of
ONNX's model tests, with its relative and absolute tolerance in tolerance.txt.

non_tensor_cases.txt names the cases with a sequence, a map or an absent value at a port.
operators.txt has a line for each version of each operator: who defines it, its domain, its name
and the opset that introduced that version.
"""

import shutil
import sys
import warnings
from pathlib import Path
from typing import Any

import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import DATA_DIR, load_node_model_tests
from onnxruntime.capi._pybind_state import get_all_operator_schema

ENCODERS = {
    "map_type": numpy_helper.from_dict,
    "optional_type": numpy_helper.from_optional,
    "sequence_type": numpy_helper.from_list,
    "tensor_type": numpy_helper.from_array,
}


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


def has_only_tensors(case: Any) -> bool:
    inputs, outputs = case.data_sets[0]
    return not any(value is None or isinstance(value, list | dict) for value in (*inputs, *outputs))


def operator_lines() -> list[str]:
    standard = onnx.defs.get_all_schemas_with_history()
    known = {(schema.domain, schema.name) for schema in standard}
    # ONNX Runtime's other domains are for its own use, after it has loaded a model.
    own = [
        schema
        for schema in get_all_operator_schema()
        if schema.domain in {"", "com.microsoft"} and (schema.domain, schema.name) not in known
    ]
    return sorted(
        f"{owner} {schema.domain or 'ai.onnx'} {schema.name} {schema.since_version}\n"
        for owner, schemas in (("onnx", standard), ("onnxruntime", own))
        for schema in schemas
    )


def main() -> None:
    data = Path(sys.prefix, "share/onnx")
    # Cases overflow and divide by zero on purpose.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        cases = load_node_model_tests()
    for case in cases:
        write_case(case, data / "node" / case.name)
    others = sorted(f"{case.name}\n" for case in cases if not has_only_tensors(case))
    (data / "non_tensor_cases.txt").write_text("".join(others))
    (data / "operators.txt").write_text("".join(operator_lines()))
    shutil.copytree(Path(DATA_DIR, "light"), data / "light")


if __name__ == "__main__":
    main()
