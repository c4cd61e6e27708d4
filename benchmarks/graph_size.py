"""Measures a cold `granary compile` of graphs of 1,000 to 100,000 nodes. Ten times the nodes must
take at most 12 times the time and the memory. The exit status is 1 if they do not.
"""

import argparse
import statistics
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from .process import run
from .program import add_granary_option, exit_with, find_granary

NODE_COUNTS = (1_000, 10_000, 100_000)
MOST_GROWTH = 12
ROUNDS = 5
WEIGHT = f"Constant <value = float[4, 4] {{{', '.join(['0.25'] * 16)}}}> ()"

# Each gives the four nodes that make x{i + 1} from x{i}.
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
    yield '<ir_version: 8, opset_import: ["" : 18]>\n'
    yield f"net (float[4, 4] x0) => (float[4, 4] x{nodes // 4}) {{\n"
    yield from (f"{SHAPES[shape](i)}\n" for i in range(nodes // 4))
    yield "}\n"


def measure(granary: Path, work: Path, shape: str) -> list[tuple[float, float]]:
    """Milliseconds and megabytes for each size. The sizes take turns, so drift reaches them all."""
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


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench_graph_size", description=__doc__)
    add_granary_option(parser)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    granary = find_granary(arguments.granary, arguments.work)

    print(f"| Graph | {' | '.join(f'{nodes:,} nodes' for nodes in NODE_COUNTS)} | Most growth |")
    print("|---" + "|--:" * (len(NODE_COUNTS) + 1) + "|")
    worst = 0.0
    for shape in SHAPES:
        figures = measure(granary, arguments.work, shape)
        growth = max(
            larger / smaller
            for series in zip(*figures, strict=True)
            for smaller, larger in pairwise(series)
        )
        cells = " | ".join(f"{ms:,.0f} ms, {mb:,.0f} MB" for ms, mb in figures)
        print(f"| {shape} | {cells} | {growth:.1f} |", flush=True)
        worst = max(worst, growth)
    return 0 if worst <= MOST_GROWTH else 1


if __name__ == "__main__":
    exit_with(main)
