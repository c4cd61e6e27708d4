"""Draws a graph's float inputs. The first data set is plain, so that NaN cannot hide a bug."""

from typing import Any

import numpy as np

# No-data markers, the edge of Exp's underflow, and a number whose square underflows.
OUTLIERS = [1e3, -1e4, 1e6, -1e7, 1e9, -87, -100, 1e-25]
NOT_FINITE = [np.nan, np.inf, -np.inf]


def plain(numbers: Any, shape: list[int]) -> Any:
    floats = np.asarray(numbers.uniform(-2, 2, shape))
    # Rounding to quarters produces ties, zeros and exact halves.
    return np.asarray(np.round(floats * 4) / 4) if numbers.random() < 0.3 else floats


def with_some(numbers: Any, floats: Any, specials: list[float]) -> Any:
    """Overwrites only a few elements with special values, so that most results are unaffected."""
    for _ in range(numbers.integers(1, 4) if floats.size and numbers.random() < 0.8 else 0):
        floats.flat[numbers.integers(floats.size)] = numbers.choice(specials)
    return floats


def uneven(numbers: Any, shape: list[int]) -> Any:
    floats = plain(numbers, shape)
    match numbers.integers(5):
        case 0:  # A blank image, whose sum rounds the same way at each step.
            return np.full(shape, numbers.uniform(0.1, 2))
        case 1:  # Far from zero, where a variance cancels.
            return np.asarray(floats + numbers.choice([3, 100]))
        case 2 if floats.ndim:  # Blank from some position on, as a mask or padding leaves it.
            axis = numbers.integers(floats.ndim)
            np.moveaxis(floats, axis, 0)[numbers.integers(shape[axis] + 1) :] = 0
            return floats
        case 3:
            floats = np.where(numbers.random(shape) < 0.5, 0, floats)
    return with_some(numbers, floats, OUTLIERS)


def not_finite(numbers: Any, shape: list[int]) -> Any:
    return with_some(numbers, plain(numbers, shape), NOT_FINITE)


DATA_SET_KINDS = [plain, uneven, uneven, not_finite]
