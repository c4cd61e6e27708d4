"""Writes two data sets of different shapes, with the outputs that NumPy gives.

Usage: "$(tools/toolchain/prefix bench)/bin/python" examples/extern/write_data_sets.py
"""

from pathlib import Path

import numpy as np

# As in model.onnxtxt.
GAIN, RADIUS = 0.5, 2


def main() -> None:
    random = np.random.default_rng(1)
    for number, shape in enumerate([(2, 24), (5, 3)]):
        counts = random.normal(1, 2, shape).astype(np.float32)
        padded = np.pad(counts * GAIN, [(0, 0), (RADIUS, RADIUS)], mode="edge")
        windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * RADIUS + 1, axis=1)
        data_set = Path(__file__).parent / f"test_data_set_{number}"
        data_set.mkdir(exist_ok=True)
        np.save(data_set / "input_0.npy", counts)
        np.save(data_set / "output_0.npy", np.maximum(np.median(windows, axis=2), 0))


if __name__ == "__main__":
    main()
