"""A model with its inputs and expected outputs, and how the bundle stores one for bundle.cc.

cases.txt has a line for each case: NAME PRECISION TOLERANCE SAMPLES OPERATIONS PEER. The folder
NAME has libmodel.so, model.weights, and sample_0 and so on. A sample is a sequence of tensors, each
a line "ROLE TYPE BYTES STEP EXTENT..." and then that many bytes. The bytes of an input or a weight
repeat until they fill its shape. An output stores only every STEPth element.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

# Both are prime, so that they align with no tile size. A period fits in gzip's window.
PERIOD = 4093
STEP = 509
MAX_STORED_ELEMENTS = 1 << 18

# Fractions of the largest expected value: the project's usual one, or four times a rounding error.
TOLERANCES = {"f32": 1e-4, "tf32": 4 * 2**-11, "f16": 4 * 2**-11, "bf16": 4 * 2**-8}


@dataclass(frozen=True)
class Sample:
    inputs: list[Any]
    outputs: list[Any]
    weights: list[Any] = field(default_factory=list)  # Only cuBLAS or cuDNN reads these.


@dataclass(frozen=True)
class Case:
    model: Any
    samples: list[Sample]
    tolerance: float
    precision: str = "f32"
    peer: str = "-"


# For each case's name, a function that makes it. Only the chosen cases are made.
Makers = dict[str, Callable[[], Case]]


def reference_outputs(model: Any, inputs: list[Any]) -> list[Any]:
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    names = [value.name for value in session.get_inputs()]
    outputs = session.run(None, dict(zip(names, inputs, strict=True)))
    assert all(np.isfinite(output).all() and output.any() for output in outputs)
    return list(outputs)


def count_operations(model: Any, sample: Sample) -> int:
    """Counts the multiplications and additions in a model's products and convolutions."""
    fixed = copy.deepcopy(model)
    for value, tensor in zip(fixed.graph.input, sample.inputs, strict=True):
        for axis, extent in zip(value.type.tensor_type.shape.dim, tensor.shape, strict=True):
            axis.dim_value = extent
    graph = onnx.shape_inference.infer_shapes(fixed, data_prop=True).graph
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    for value in [*graph.input, *graph.value_info, *graph.output]:
        shapes[value.name] = [axis.dim_value for axis in value.type.tensor_type.shape.dim]
    terms = 0
    for node in graph.node:
        if node.op_type in ("MatMul", "Gemm", "MatMulInteger"):
            depth = shapes[node.input[0]][-1]
        elif node.op_type == "Conv":
            depth = math.prod(shapes[node.input[1]][1:])
        elif node.op_type == "Attention":
            depth = 2 * shapes[node.input[1]][-2]
        else:
            continue
        terms += depth * math.prod(shapes[node.output[0]])
    return 2 * terms


def encode(role: str, tensor: Any) -> bytes:
    elements, step = tensor.reshape(-1), 1
    if role == "output":
        step = STEP if tensor.size > MAX_STORED_ELEMENTS else 1
    elif elements[PERIOD:].tobytes() == elements[:-PERIOD].tobytes():
        elements = elements[:PERIOD]
    stored: bytes = elements[::step].tobytes()
    type_name = tensor.dtype.name.replace("float", "f").replace("uint", "u").replace("int", "i")
    words = [role, type_name, len(stored), step, *tensor.shape]
    return f"{' '.join(map(str, words))}\n".encode() + stored


def write_case(name: str, case: Case, bundle: Path) -> None:
    """Writes the case's samples and its line in cases.txt, but not its compiled model."""
    (bundle / name).mkdir(parents=True)
    for number, sample in enumerate(case.samples):
        roles = {"input": sample.inputs, "weight": sample.weights, "output": sample.outputs}
        parts = [encode(role, tensor) for role, tensors in roles.items() for tensor in tensors]
        (bundle / name / f"sample_{number}").write_bytes(b"".join(parts))
    operations = count_operations(case.model, case.samples[-1]) if name.startswith("time/") else 0
    with (bundle / "cases.txt").open("a") as index:
        words = [name, case.precision, case.tolerance, len(case.samples), operations, case.peer]
        print(*words, file=index)
