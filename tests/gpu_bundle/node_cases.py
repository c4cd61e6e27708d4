"""Picks from ONNX's node tests: for each operator, the supported case with the largest inputs."""

from functools import partial
from pathlib import Path

import onnx

from benchmarks.harness.command import ROOT
from benchmarks.models.data_set import read_tensors

from .case import TOLERANCES, Case, Makers, Sample

EXCEPTIONS = ROOT / "tests/conformance/exceptions.txt"
NEEDS_BIND = "needs --bind: "


def read_case(folder: Path, bound: list[str]) -> Case:
    model = onnx.load(folder / "model.onnx")
    data_set = folder / "test_data_set_0"
    inputs = []
    for value, tensor in zip(list(model.graph.input), read_tensors(data_set, "input"), strict=True):
        if value.name in bound:
            model.graph.input.remove(value)
            model.graph.initializer.append(onnx.numpy_helper.from_array(tensor, value.name))
        else:
            inputs.append(tensor)
    outputs = read_tensors(data_set, "output")
    kind = {"float16": "f16", "bfloat16": "bf16"}.get(outputs[0].dtype.name, "f32")
    return Case(model, [Sample(inputs, outputs)], TOLERANCES[kind])


def node_cases(data: Path) -> Makers:
    exceptions = dict(line.split(" ", 1) for line in EXCEPTIONS.read_text().splitlines())
    chosen = {}
    for folder in sorted(
        sorted(data.iterdir()),
        key=lambda folder: sum(file.stat().st_size for file in folder.glob("*/input_*.pb")),
    ):
        exception = exceptions.get(folder.name, NEEDS_BIND)
        nodes = onnx.load(folder / "model.onnx").graph.node
        if len(nodes) == 1 and "_expanded" not in folder.name and exception.startswith(NEEDS_BIND):
            bound = exception.removeprefix(NEEDS_BIND).replace(",", " ").split()
            chosen[nodes[0].op_type] = partial(read_case, folder, bound)
    return {f"check/onnx/{operator}": chosen[operator] for operator in sorted(chosen)}
