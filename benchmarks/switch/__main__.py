"""Runs real libraries as they are, and again after `granary.replace_onnxruntime()`.

Each run is a process of its own, with the library's default settings. The start is the time from
the first import to the first result, with an empty store and then with a warm one, and the work is
the median of five more. ONNX Runtime gives two references, with its graph optimisations on and off,
since a model may magnify their rounding as much as ours. It fails if the results are far from both,
or if a model stays on ONNX Runtime.
"""

import argparse
import itertools
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ..harness.command import ROOT, add_granary_options, check_requirements, exit_with, find_granary
from ..harness.markdown import Row, number, print_table
from ..harness.package import environment_with_package
from .workloads import WORKLOADS

# As a fraction of the largest value. It is what the published detectors and Piper are held to.
TOLERANCE = 5e-4
HEADER = ["Library", "ONNX Runtime, ms", "Granary, ms", "Ratio"]
HEADER += ["Difference", "From unoptimised", "Between those two"]
HEADER += ["Start: ONNX Runtime, s", "Cold, s", "Warm, s"]


def difference(ours: list[Any], theirs: list[Any]) -> float:
    """Is infinite if shapes, tokens or texts differ."""

    def of(a: Any, b: Any) -> float:
        if a.shape != b.shape or b.dtype.kind != "f":
            return 0 if np.array_equal(a, b) else np.inf
        return float(np.abs(a - b).max() / np.abs(b).max())

    return max(map(of, ours, theirs)) if len(ours) == len(theirs) else np.inf


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run switch", description=__doc__)
    text = f"default: {' '.join(WORKLOADS)}"
    parser.add_argument(
        "libraries", nargs="*", default=list(WORKLOADS), metavar="LIBRARY", help=text
    )
    add_granary_options(parser)
    text = "an interpreter that has the wheel and the libraries, instead of this checkout's package"
    parser.add_argument("--python", metavar="PROGRAM", help=text)
    options = parser.parse_args()
    if unknown := [name for name in options.libraries if name not in WORKLOADS]:
        parser.error(f"'{unknown[0]}' is none of: {' '.join(WORKLOADS)}")
    (models := options.work / "switch").mkdir(parents=True, exist_ok=True)
    agrees = {}

    def rows(scratch: Path, environment: dict[str, str]) -> Iterator[Row]:
        def run(name: str, engine: str) -> Any:
            command = [options.python or sys.executable, "-P", "-m", "benchmarks.switch.workloads"]
            command += [name, engine, str(models), str(results := scratch / "results")]
            store = {"GRANARY_CACHE": str(scratch / name)}
            subprocess.run(command, env=environment | store, stdout=sys.stderr, check=True)
            return pickle.loads(results.read_bytes())

        for name in options.libraries:
            plain, _, _ = run(name, "unoptimised")  # This one downloads and exports.
            _, cold, _ = run(name, "granary")
            theirs, their_start, their_ms = run(name, "onnxruntime")
            ours, warm, our_ms = run(name, "granary")
            errors = [
                difference(*pair) for pair in itertools.combinations((ours, theirs, plain), 2)
            ]
            agrees[f"{name} gives ONNX Runtime's results"] = min(errors[:2]) <= TOLERANCE
            times = [their_ms, our_ms, our_ms / their_ms]
            yield [
                name,
                *map(number, times),
                *(f"{error:.1e}" for error in errors),
                *map(number, (their_start, cold, warm)),
            ]

    with TemporaryDirectory() as folder:
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        if not options.python:
            environment = environment_with_package(find_granary(options), Path(folder))
        print_table(HEADER, list(rows(Path(folder), environment)))
    return check_requirements(agrees)


if __name__ == "__main__":
    exit_with(main)
