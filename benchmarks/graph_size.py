"""Measures a cold `granary compile` of graphs of 1,000 to 100,000 nodes. Ten times the nodes must
take at most 12 times the time and the memory. The exit status is 1 if they do not.
"""

import argparse
import statistics
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from .harness.command import add_granary_options, check_requirements, exit_with, find_granary
from .harness.markdown import Row, print_table
from .harness.process import run
from .models.synthetic import HEADER

NODE_COUNTS = (1_000, 10_000, 100_000)
MAX_GROWTH = 12
ROUNDS = 5
WEIGHT = f"Constant <value = float[4, 4] {{{', '.join(['0.25'] * 16)}}}> ()"

# Each function returns the four nodes that make x{i + 1} from x{i}.
SHAPES: dict[str, Callable[[int], str]] = {
    "Residual layers": lambda i: (
        f"w{i} = {WEIGHT} p{i} = MatMul(x{i}, w{i}) r{i} = Relu(p{i}) x{i + 1} = Add(r{i}, x{i})"
    ),
    "An elementwise chain": lambda i: (
        f"a{i} = Abs(x{i}) b{i} = Neg(a{i}) c{i} = Mul(b{i}, x0) x{i + 1} = Tanh(c{i})"
    ),
    "Parallel branches": lambda i: (
        f"w{i} = {WEIGHT} p{i} = MatMul(x0, w{i}) t{i} = Transpose(p{i}) x{i + 1} = Add(t{i}, x{i})"
    ),
}


def model_text(shape: str, nodes: int) -> Iterator[str]:
    yield f"{HEADER}\n"
    yield f"net (float[4, 4] x0) => (float[4, 4] x{nodes // 4}) {{\n"
    yield from (f"{SHAPES[shape](i)}\n" for i in range(nodes // 4))
    yield "}\n"


def measure(granary: Path, work: Path, shape: str) -> list[tuple[float, float]]:
    """Returns the ms and the MB for each size. Sizes take turns, so drift affects them alike."""
    with TemporaryDirectory(dir=work) as scratch:
        models = [Path(scratch, f"net{nodes}.onnxtxt") for nodes in NODE_COUNTS]
        for model, nodes in zip(models, NODE_COUNTS, strict=True):
            model.write_text("".join(model_text(shape, nodes)))
        rounds = [
            [
                run([granary, "compile", model, "-o", f"{scratch}/out", f"--cache={model}.{i}"])
                for model in models
            ]
            for i in range(ROUNDS)
        ]
    return [
        (
            statistics.median(build.wall_ms for build in builds),
            max(build.peak_bytes for build in builds) / 1e6,
        )
        for builds in zip(*rounds, strict=True)
    ]


def growth(figures: list[tuple[float, float]]) -> float:
    """Returns the largest factor, in time or in memory, from one size to the next."""
    return max(
        max(ms / last_ms, mb / last_mb) for (last_ms, last_mb), (ms, mb) in pairwise(figures)
    )


def row(shape: str, figures: list[tuple[float, float]]) -> Row:
    return [shape, *(f"{ms:,.0f} ms, {mb:,.0f} MB" for ms, mb in figures), f"{growth(figures):.1f}"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run graph_size", description=__doc__)
    add_granary_options(parser)
    arguments = parser.parse_args()
    granary = find_granary(arguments)

    results = {shape: measure(granary, arguments.work, shape) for shape in SHAPES}
    header = ["Graph", *(f"{nodes:,} nodes" for nodes in NODE_COUNTS), "Most growth"]
    print_table(header, map(row, results, results.values()))
    text = f"ten times the nodes take at most {MAX_GROWTH} times the time and the memory"
    return check_requirements({text: max(map(growth, results.values())) <= MAX_GROWTH})


if __name__ == "__main__":
    exit_with(main)
