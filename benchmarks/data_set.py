"""Reads and writes folders in the layout of ONNX's model tests."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.linalg import vector_norm as norm


def read_tensors(folder: Path, kind: str) -> list[Any]:
    count = len(list(folder.glob(f"{kind}_*.pb")))
    paths = [folder / f"{kind}_{position}.pb" for position in range(count)]
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def write_tensors(folder: Path, kind: str, arrays: dict[str, Any]) -> None:
    folder.mkdir(exist_ok=True)
    for position, (name, array) in enumerate(arrays.items()):
        tensor = onnx.numpy_helper.from_array(array, name)
        onnx.save_tensor(tensor, folder / f"{kind}_{position}.pb")


def error_of(actual: list[Any], expected: list[Any], order: float = math.inf) -> float:
    """That of the worst output, over its norm of this order: by default, its largest value.

    A wrong shape or a NaN is infinite.
    """
    if not expected or [array.shape for array in expected] != [array.shape for array in actual]:
        return math.inf
    errors = [
        float(norm(want.astype(np.float64) - got, ord=order) / norm(want, ord=order))
        for want, got in zip(expected, actual, strict=True)
        if not np.array_equal(want, got)  # Zeros, or no elements, have no norm to divide by.
    ]
    return math.inf if any(map(math.isnan, errors)) else max(errors, default=0.0)


def relative_error(expected_folder: Path, actual_folder: Path) -> float:
    return error_of(read_tensors(actual_folder, "output"), read_tensors(expected_folder, "output"))
