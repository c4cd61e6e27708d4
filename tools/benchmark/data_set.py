"""Reads folders in the layout of ONNX's model tests.

As a script, `dims MODEL DATA_SET` prints NAME=VALUE for each symbolic dimension of the inputs, and
`error EXPECTED ACTUAL` prints error=NUMBER, as a fraction of the largest expected output.
"""

import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx


def read_tensors(folder: Path, kind: str) -> list[Any]:
    count = len(list(folder.glob(f"{kind}_*.pb")))
    paths = [folder / f"{kind}_{position}.pb" for position in range(count)]
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def write_tensors(folder: Path, kind: str, arrays: dict[str, Any]) -> None:
    folder.mkdir(exist_ok=True)
    for position, (name, array) in enumerate(arrays.items()):
        tensor = onnx.numpy_helper.from_array(array, name)
        onnx.save_tensor(tensor, folder / f"{kind}_{position}.pb")


def symbolic_dims(model: Path, data_set: Path) -> dict[str, int]:
    graph = onnx.load(model, load_external_data=False).graph
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    return {
        dim.dim_param: extent
        for value, array in zip(inputs, read_tensors(data_set, "input"), strict=True)
        for dim, extent in zip(value.type.tensor_type.shape.dim, array.shape, strict=True)
        if dim.dim_param
    }


def relative_error(expected_folder: Path, actual_folder: Path) -> float:
    """That of the worst output. It is infinite if a shape differs or a NaN appears."""
    expected = read_tensors(expected_folder, "output")
    actual = read_tensors(actual_folder, "output")
    if not expected or [array.shape for array in expected] != [array.shape for array in actual]:
        return math.inf
    errors = [
        float(np.abs(want.astype(np.float64) - got).max() / np.abs(want).max())
        for want, got in zip(expected, actual, strict=True)
    ]
    return math.inf if any(map(math.isnan, errors)) else max(errors)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["dims", model, data_set]:
            for name, extent in symbolic_dims(Path(model), Path(data_set)).items():
                print(f"{name}={extent}")
        case ["error", expected, actual]:
            print(f"error={relative_error(Path(expected), Path(actual))}")
        case _:
            sys.exit(__doc__)
