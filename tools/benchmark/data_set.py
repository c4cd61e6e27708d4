"""Reads folders in the layout of ONNX's model tests.

As a script, `error EXPECTED ACTUAL` prints error=NUMBER, as a fraction of the largest expected
output.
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
        case ["error", expected, actual]:
            print(f"error={relative_error(Path(expected), Path(actual))}")
        case _:
            sys.exit(__doc__)
