"""Measures `granary batch` on generated models, each time with an empty store. Fine-tuned variants
must compile the kernels of one model. Ten times as many different models must stay below 1 GB and
take at most 12 times as long. The exit status is 1 if they do not.
"""

import argparse
import json
import random
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise, product
from math import isqrt
from pathlib import Path
from tempfile import TemporaryDirectory

from .process import run
from .program import add_granary_option, exit_with, find_granary, positive

VARIANT_WIDTHS = [12, 24, 16, 8, 4]
SCALE = 10
MOST_SLOWDOWN = 12
MOST_BYTES = 10**9


@dataclass(frozen=True)
class Figures:
    models: int
    compiled: int
    seconds: float
    peak_bytes: int  # An upper bound for all processes together.


def perceptron(widths: Iterable[int], seed: int) -> str:
    """ONNX text, with one kernel for each layer."""
    numbers = random.Random(seed)
    layers = list(pairwise(widths))
    weights, nodes = [], []
    for i, (rows, columns) in enumerate(layers):
        values = ", ".join(f"{numbers.uniform(-1, 1):.3f}" for _ in range(rows * columns))
        weights.append(f"float[{rows}, {columns}] w{i} = {{{values}}}")
        nodes.append(f"p{i} = MatMul(x{i}, w{i})\nx{i + 1} = Relu(p{i})\n")
    return (
        '<ir_version: 8, opset_import: ["" : 18]>\n'
        f"net (float[1, {layers[0][0]}] x0) => (float[1, {layers[-1][1]}] x{len(layers)})\n"
        f"<{', '.join(weights)}> {{\n{''.join(nodes)}}}\n"
    )


def different_widths(count: int) -> list[tuple[int, int]]:
    """In a random order, so that the first few are no easier than the rest."""
    extents = range(2, isqrt(count) + 3)
    return random.Random(1).sample(list(product(extents, extents)), count)


def measure(granary: Path, jobs: int, work: Path, models: Iterable[Iterable[int]]) -> Figures:
    with TemporaryDirectory(dir=work) as scratch:
        folder = Path(scratch)
        (folder / "in").mkdir()
        for seed, widths in enumerate(models):
            (folder / f"in/net{seed}.onnxtxt").write_text(perceptron(widths, seed))
        flags = [f"--jobs={jobs}", f"--cache={folder}/store", f"--report={folder}/report.json"]
        finished = run([granary, "batch", folder / "in", "-o", folder / "out", *flags])
        report = json.loads((folder / "report.json").read_text())
    return Figures(
        models=len(report["models"]),
        compiled=report["kernels"]["compiled_locally"],
        seconds=finished.wall_ms / 1000,
        peak_bytes=finished.peak_bytes * (1 + jobs),
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench_batch", description=__doc__)
    add = parser.add_argument
    add_granary_option(parser)
    add("--models", type=positive, default=100, help="in the smaller batches; default: 100")
    add("--jobs", type=positive, default=2, help="default: 2")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    arguments.work.mkdir(parents=True, exist_ok=True)
    granary = find_granary(arguments.granary, arguments.work)

    def row(label: str, models: Iterable[Iterable[int]]) -> Figures:
        figures = measure(granary, arguments.jobs, arguments.work, models)
        print(
            f"| {label} | {figures.models:,} | {figures.compiled:,} | {figures.seconds:.2f} s "
            f"| {figures.peak_bytes / 1e6:,.0f} MB |",
            flush=True,
        )
        return figures

    print("| Batch | Models | Kernels compiled | Time | Peak memory, at most |")
    print("|---|--:|--:|--:|--:|")
    one = row("One model", [VARIANT_WIDTHS])
    variants = row("Its variants", [VARIANT_WIDTHS] * arguments.models)
    widths = different_widths(SCALE * arguments.models)
    few = row("Different models", widths[: arguments.models])
    many = row("Different models", widths)
    print(f"\nMemory is the largest process's peak, times {1 + arguments.jobs} processes.\n")

    slowdown = many.seconds / few.seconds
    checks = {
        "the variants compile the kernels of one": variants.compiled == one.compiled > 0,
        f"{many.models:,} models stay below 1 GB": many.peak_bytes < MOST_BYTES,
        f"they take {slowdown:.1f} times as long as {few.models:,}, and may take {MOST_SLOWDOWN}": (
            slowdown <= MOST_SLOWDOWN
        ),
    }
    for claim, holds in checks.items():
        print(f"- {'ok' if holds else '**FAILED**'}: {claim}")
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    exit_with(main)
