"""Measures how fast products of one row read weights far larger than the caches, as a share of this
machine's read bandwidth. The exit status is 1 if a narrow format's share is below its bound.
"""

import argparse
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from .harness.command import (
    add_granary_options,
    check_requirements,
    exit_with,
    find_granary,
    positive,
    processor_name,
)
from .harness.markdown import print_table
from .harness.process import Command, run
from .models.data_set import write_tensors

READER_SOURCE = Path(__file__).parent / "programs/bandwidth.cc"
MEGABYTES = 512
WIDTH = 4096
BLOCK = 32
THREADS = (1, 2)
MIN_SHARE = 0.8

# The nodes that compute "y" from "x", and their weights.
Layer = tuple[list[Any], dict[str, Any]]


def random_bytes(*shape: int) -> Any:
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def floats(dtype: Any) -> Layer:
    nodes = [
        helper.make_node("Cast", ["w"], ["wide"], to=TensorProto.FLOAT),
        helper.make_node("MatMul", ["x", "wide"], ["y"]),
    ]
    return nodes, {"w": (random_bytes(WIDTH, WIDTH) / np.float32(256)).astype(dtype)}


def blocks(bits: int, accuracy_level: int) -> Layer:
    sizes: dict[str, Any] = {"K": WIDTH, "N": WIDTH, "bits": bits, "block_size": BLOCK}
    node = helper.make_node("MatMulNBits", ["x", "w", "scales"], ["y"], **sizes)
    node.domain = "com.microsoft"
    node.attribute.append(helper.make_attribute("accuracy_level", accuracy_level))
    codes = random_bytes(WIDTH, WIDTH // BLOCK, BLOCK * bits // 8)
    return [node], {"w": codes, "scales": np.full((WIDTH, WIDTH // BLOCK), 0.01, np.float32)}


def integers() -> Layer:
    inputs = ["x", "w", "scale", "zero_point"]
    node = helper.make_node("DynamicQuantizeMatMul", inputs, ["y"], domain="com.microsoft")
    weights = random_bytes(WIDTH, WIDTH).view(np.int8)
    return [node], {"w": weights, "scale": np.float32(0.01), "zero_point": np.int8(0)}


FORMATS: dict[str, Callable[[], Layer]] = {
    "float32": partial(floats, np.float32),
    "float16": partial(floats, np.float16),
    "bfloat16": partial(floats, ml_dtypes.bfloat16),
    "int8": integers,
    "8-bit blocks, `accuracy_level=4`": partial(blocks, 8, 4),
    "8-bit blocks": partial(blocks, 8, 0),
    "4-bit blocks, `accuracy_level=4`": partial(blocks, 4, 4),
    "4-bit blocks": partial(blocks, 4, 0),
}


def save_model(layer: Layer, path: Path) -> None:
    """Repeats the layer side by side, each time with weights of its own."""
    nodes, weights = layer
    count = (MEGABYTES << 20) // sum(array.nbytes for array in weights.values())

    def port(name: str) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", WIDTH])

    graph = helper.make_graph([], "net", [port("x")], [port(f"y{i}") for i in range(count)])
    for i in range(count):
        for node in nodes:
            copy = graph.node.add()
            copy.CopyFrom(node)
            copy.input[:] = [name if name == "x" else f"{name}{i}" for name in node.input]
            copy.output[:] = [f"{name}{i}" for name in node.output]
        for name, array in weights.items():
            graph.initializer.append(numpy_helper.from_array(np.asarray(array), f"{name}{i}"))
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets), path)


def build_reader(folder: Path) -> Path:
    reader = folder / "bandwidth"
    run(["g++", "-std=c++23", "-O3", "-march=native", READER_SOURCE, "-o", reader])
    return reader


def read_bandwidth(reader: Path, threads: int) -> float:
    """Measures this machine's read bandwidth once, in GB/s."""
    return float(run([reader, str(MEGABYTES), str(threads)]).output)


def measure(granary: Path, reader: Path, layer: Layer, rounds: int) -> list[tuple[float, float]]:
    """Returns the product's rate in GB/s and its share of the bandwidth, for each thread count."""
    with TemporaryDirectory(dir=reader.parent) as name:
        scratch = Path(name)
        save_model(layer, scratch / "net.onnx")
        row = np.random.default_rng(0).standard_normal((1, WIDTH), np.float32)
        write_tensors(scratch / "inputs", "input", {"x": row})
        out = scratch / "out"
        run([granary, "compile", scratch / "net.onnx", "-o", out, f"--cache={scratch}/store"])
        megabytes = (out / "net.weights").stat().st_size / 1e6
        infer: Command = [granary, "run", out, "--inputs", scratch / "inputs", "--repeat=5"]
        infer += ["--outputs", scratch / "results"]
        figures = []
        for threads in THREADS:
            rates, shares = [], []
            for _ in range(rounds):
                rates.append(megabytes / run([*infer, f"--threads={threads}"]).figure("median_ms"))
                shares.append(rates[-1] / read_bandwidth(reader, threads))
            figures.append((statistics.median(rates), statistics.median(shares)))
        return figures


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run bandwidth", description=__doc__)
    add_granary_options(parser)
    text = "a figure is their median; default: 5"
    parser.add_argument("--rounds", type=positive, default=5, help=text)
    arguments = parser.parse_args()
    granary = find_granary(arguments)

    with TemporaryDirectory(dir=arguments.work) as scratch:
        reader = build_reader(Path(scratch))
        results = {
            name: measure(granary, reader, layer(), arguments.rounds)
            for name, layer in FORMATS.items()
        }
    rows = (
        [
            name,
            " / ".join(f"{rate:.1f}" for rate, _ in figures),
            " / ".join(f"{share:.0%}" for _, share in figures),
        ]
        for name, figures in results.items()
    )
    title = f"{processor_name()}; threads: {' / '.join(map(str, THREADS))}"
    print_table(["Weights", "GB/s", "Share of the bandwidth"], rows, title=title)
    return check_requirements(
        {
            f"{name}: at least {MIN_SHARE:.0%}": all(share >= MIN_SHARE for _, share in figures)
            for name, figures in results.items()
            if name != "float32"
        }
    )


if __name__ == "__main__":
    exit_with(main)
