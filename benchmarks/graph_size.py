"""Measures how a cold `granary compile` grows with a graph's nodes and with one node's inputs, and
what dimensions without names cost. The exit status is 1 if any of them exceeds its bound.
"""

import argparse
import statistics
from collections.abc import Callable, Iterable
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from .harness.command import (
    add_granary_options,
    check_requirements,
    exit_with,
    find_granary,
    positive,
)
from .harness.markdown import Row, print_table
from .harness.process import run
from .models.synthetic import HEADER
from .models.wide import WIDE_NODES, decoder

NODE_COUNTS = (1_000, 10_000, 100_000)
MAX_GROWTH = 12
INPUT_COUNTS = (200, 600, 1_800)
MAX_INPUT_GROWTH = 4
DECODER_LAYERS = 30
MAX_UNNAMED_RATIO = 2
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


Figures = list[tuple[float, float]]  # The ms and the MB for each model.


def long_graph(shape: str, nodes: int) -> str:
    body = "\n".join(SHAPES[shape](i) for i in range(nodes // 4))
    return f"{HEADER}\nnet (float[4, 4] x0) => (float[4, 4] x{nodes // 4}) {{\n{body}\n}}\n"


def measure(granary: Path, arguments: argparse.Namespace, texts: Iterable[str]) -> Figures:
    """Compiles the models in turns, so that drift affects them alike."""
    with TemporaryDirectory(dir=arguments.work) as scratch:
        models = []
        for index, text in enumerate(texts):
            models.append(Path(scratch, f"net{index}.onnxtxt"))
            models[-1].write_text(text)
        rounds = [
            [
                run([granary, "compile", model, "-o", f"{scratch}/out", f"--cache={model}.{i}"])
                for model in models
            ]
            for i in range(arguments.rounds)
        ]
    return [
        (
            statistics.median(build.wall_ms for build in builds),
            max(build.peak_bytes for build in builds) / 1e6,
        )
        for builds in zip(*rounds, strict=True)
    ]


def growth(figures: Figures) -> float:
    """Returns the largest factor, in time or in memory, from one size to the next."""
    return max(
        max(ms / last_ms, mb / last_mb) for (last_ms, last_mb), (ms, mb) in pairwise(figures)
    )


def row(shape: str, figures: Figures) -> Row:
    return [shape, *(f"{ms:,.0f} ms, {mb:,.0f} MB" for ms, mb in figures), f"{growth(figures):.1f}"]


def many_nodes(granary: Path, arguments: argparse.Namespace) -> dict[str, bool]:
    results = {
        shape: measure(granary, arguments, (long_graph(shape, nodes) for nodes in NODE_COUNTS))
        for shape in SHAPES
    }
    header = ["Graph", *(f"{nodes:,} nodes" for nodes in NODE_COUNTS), "Most growth"]
    print_table(header, map(row, results, results.values()))
    text = f"ten times the nodes take at most {MAX_GROWTH} times the time and the memory"
    return {text: max(map(growth, results.values())) <= MAX_GROWTH}


def many_inputs(granary: Path, arguments: argparse.Namespace) -> dict[str, bool]:
    results = {
        name: measure(granary, arguments, map(model, INPUT_COUNTS))
        for name, model in WIDE_NODES.items()
    }
    header = ["Node", *(f"{count:,} values" for count in INPUT_COUNTS), "Most growth"]
    print_table(header, map(row, results, results.values()))
    text = f"three times the inputs take at most {MAX_INPUT_GROWTH} times the time and the memory"
    return {text: max(map(growth, results.values())) <= MAX_INPUT_GROWTH}


def unnamed_dimensions(granary: Path, arguments: argparse.Namespace) -> dict[str, bool]:
    texts = (decoder(DECODER_LAYERS, has_names=has_names) for has_names in (True, False))
    figures = measure(granary, arguments, texts)
    header = ["Graph", "Named dimensions", "Unnamed", "Ratio"]
    print_table(header, [row(f"A decoder of {DECODER_LAYERS} layers", figures)])
    text = f"unnamed dimensions take at most {MAX_UNNAMED_RATIO} times the time and the memory"
    return {text: growth(figures) <= MAX_UNNAMED_RATIO}


PARTS = {"nodes": many_nodes, "inputs": many_inputs, "names": unnamed_dimensions}


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run graph_size", description=__doc__)
    add_granary_options(parser)
    add = parser.add_argument
    add("--part", action="append", choices=PARTS, help="may be repeated; default: all")
    add("--rounds", type=positive, default=5, help="a time is their median; default: 5")
    arguments = parser.parse_args()
    granary = find_granary(arguments)

    requirements: dict[str, bool] = {}
    for part in arguments.part or PARTS:
        requirements |= PARTS[part](granary, arguments)
    return check_requirements(requirements)


if __name__ == "__main__":
    exit_with(main)
