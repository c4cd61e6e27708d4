"""Reads, writes and compares data sets: folders of KIND_N.pb files, as in ONNX's model tests."""

import math
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from numpy.linalg import vector_norm as norm


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yields a folder that replaces `folder` on success, so that no partial case looks complete."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder.parent) as staging:
        partial = Path(staging, folder.name)
        partial.mkdir()
        yield partial
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)


def as_tensor(output: Any) -> Any:
    """Turns the maps of a ZipMap, whose labels must ascend, into the matrix that Granary gives."""
    if isinstance(output, list) and output and isinstance(output[0], dict):
        return np.array([[row[label] for label in sorted(row)] for row in output], np.float32)
    return output


def read_tensors(folder: Path, kind: str) -> list[Any]:
    count = len(list(folder.glob(f"{kind}_*.pb")))
    paths = [folder / f"{kind}_{position}.pb" for position in range(count)]
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def write_tensors(folder: Path, kind: str, arrays: dict[str, Any]) -> None:
    folder.mkdir(exist_ok=True)
    for position, (name, array) in enumerate(arrays.items()):
        tensor = onnx.numpy_helper.from_array(array, name)
        onnx.save_tensor(tensor, folder / f"{kind}_{position}.pb")


def relative_error(actual: list[Any], expected: list[Any], order: float = math.inf) -> float:
    """Returns the largest relative error of any output: the difference's norm over the expected's.

    The default norm is the largest magnitude. A wrong shape or a NaN gives an infinite error.
    """
    if not expected or [array.shape for array in expected] != [array.shape for array in actual]:
        return math.inf
    errors = [
        float(norm(want.astype(np.float64) - got, ord=order) / norm(want, ord=order))
        for want, got in zip(expected, actual, strict=True)
        if not np.array_equal(want, got)  # Zeros, or no elements, have no norm to divide by.
    ]
    return math.inf if any(map(math.isnan, errors)) else max(errors, default=0.0)
