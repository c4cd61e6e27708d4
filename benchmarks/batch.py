"""Measures `granary batch` on generated models, each time with an empty store. Fine-tuned variants
must compile the kernels of one model. Ten times as many different models must stay below 1 GB and
take at most 12 times as long. The exit status is 1 if they do not.
"""

import argparse
import json
import random
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from math import isqrt
from pathlib import Path
from tempfile import TemporaryDirectory

from .harness.command import (
    add_granary_options,
    check_requirements,
    exit_with,
    find_granary,
    positive,
)
from .harness.markdown import print_farm_table
from .harness.process import run
from .models.synthetic import perceptron

VARIANT_WIDTHS = [12, 24, 16, 8, 4]
SCALE = 10
MAX_SLOWDOWN = 12
MAX_BYTES = 10**9


@dataclass(frozen=True)
class Figures:
    models: int
    compiled: int
    seconds: float
    peak_bytes: int  # An upper bound: the largest process's peak, times the number of processes.


def different_widths(count: int) -> list[list[int]]:
    """Returns distinct shapes in a random order, so that the first are no easier than the rest."""
    extents = range(2, isqrt(count) + 3)
    return random.Random(1).sample(list(map(list, product(extents, extents))), count)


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
    parser = argparse.ArgumentParser(prog="benchmarks/run batch", description=__doc__)
    add = parser.add_argument
    add_granary_options(parser)
    add("--models", type=positive, default=100, help="in the smaller batches; default: 100")
    add("--jobs", type=positive, default=2, help="default: 2")
    return parser.parse_args()


def print_results(one: Figures, variants: Figures, few: Figures, many: Figures) -> None:
    rows = {
        f"{variants.models:,} variants of a model with {one.compiled} kernels": (
            f"{variants.compiled:,} kernels compiled"
        ),
        f"{few.models:,} and {many.models:,} small, different models": (
            f"{few.seconds:.1f} s and {many.seconds:.1f} s; "
            f"at most {max(few.peak_bytes, many.peak_bytes) / 1e6:,.0f} MB"
        ),
    }
    print_farm_table("benchmarks/run batch", rows.items())


def main() -> int:
    arguments = parse_arguments()
    granary = find_granary(arguments)
    widths = different_widths(SCALE * arguments.models)
    one, variants, few, many = (
        measure(granary, arguments.jobs, arguments.work, models)
        for models in (
            [VARIANT_WIDTHS],
            [VARIANT_WIDTHS] * arguments.models,
            widths[: arguments.models],
            widths,
        )
    )
    print_results(one, variants, few, many)

    slowdown = many.seconds / few.seconds
    requirements = {
        "the variants compile the kernels of one": variants.compiled == one.compiled > 0,
        f"{many.models:,} models stay below 1 GB": many.peak_bytes < MAX_BYTES,
        f"they take {slowdown:.1f} times as long as {few.models:,} (at most {MAX_SLOWDOWN})": (
            slowdown <= MAX_SLOWDOWN
        ),
    }
    return check_requirements(requirements)


if __name__ == "__main__":
    exit_with(main)
