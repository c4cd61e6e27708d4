"""Random 8-bit tensors, with their scales and zero points."""

from typing import Any

import numpy as np

from .case import Random, Stored, one_of


def byte_type(random: Random) -> Any:
    return one_of(random, np.uint8, np.int8)


def integers(random: Random, dtype: Any, *shape: int) -> Any:
    limits = np.iinfo(dtype)
    return np.asarray(random.integers(limits.min, limits.max + 1, shape)).astype(dtype)


def weights(random: Random, dtype: Any, *shape: int) -> Any:
    """They have seven bits, since ONNX Runtime's sums of wider ones saturate on some CPUs."""
    return np.asarray(integers(random, dtype, *shape) // 2).astype(dtype)


def scale(random: Random, typical: float, *shape: int) -> Stored:
    return Stored(np.asarray(random.uniform(0.5, 2, shape) * typical, np.float32))


def zero_point(random: Random, dtype: Any, *shape: int) -> Stored:
    """It is near the middle of the type, so that few results saturate."""
    middle = 2 ** (np.iinfo(dtype).bits - 1) + np.iinfo(dtype).min
    return Stored(np.asarray(middle + random.integers(-40, 41, shape)).astype(dtype))
