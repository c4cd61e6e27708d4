"""Small models in ONNX's text format, for measuring and testing the farm rather than the code."""

import itertools
import random
from collections.abc import Iterable
from pathlib import Path

HEADER = '<ir_version: 8, opset_import: ["" : 18]>'

_UNUSED_WIDTHS = itertools.count(3)


def perceptron(widths: Iterable[int], seed: int) -> str:
    """Returns a multilayer perceptron with seeded weights. Each layer compiles to one kernel."""
    numbers = random.Random(seed)
    layers = list(itertools.pairwise(widths))
    weights, nodes = [], []
    for i, (rows, columns) in enumerate(layers):
        values = ", ".join(f"{numbers.uniform(-1, 1):.3f}" for _ in range(rows * columns))
        weights.append(f"float[{rows}, {columns}] w{i} = {{{values}}}")
        nodes.append(f"p{i} = MatMul(x{i}, w{i})\nx{i + 1} = Relu(p{i})\n")
    return (
        f"{HEADER}\n"
        f"net (float[1, {layers[0][0]}] x0) => (float[1, {layers[-1][1]}] x{len(layers)})\n"
        f"<{', '.join(weights)}> {{\n{''.join(nodes)}}}\n"
    )


def write_new_model(folder: Path, kernels: int) -> Path:
    """Writes a model that compiles quickly, and shares no kernel with an earlier call's model."""
    widths = list(itertools.islice(_UNUSED_WIDTHS, kernels))
    inputs = ", ".join(f"float[{width}] x{width}" for width in widths)
    outputs = ", ".join(f"float[{width}] y{width}" for width in widths)
    nodes = "\n".join(f"y{width} = Relu(x{width})" for width in widths)
    path = folder / f"net{widths[0]}.onnxtxt"
    path.write_text(f"{HEADER}\nnet ({inputs}) => ({outputs}) {{\n{nodes}\n}}\n")
    return path
