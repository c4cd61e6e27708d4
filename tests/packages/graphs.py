"""Small models and their inputs, for the tests of the Python package."""

from pathlib import Path
from typing import Any

import granary
import numpy as np


def compile_graph(graph: str, opset: int = 18, **options: Any) -> granary.Model:
    Path("net.onnxtxt").write_text(f'<ir_version: 8, opset_import: ["" : {opset}]> net {graph}')
    return granary.compile("net.onnxtxt", **options)


def floats(*shape: int, seed: int = 0) -> Any:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)
