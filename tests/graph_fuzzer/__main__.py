"""Compiles seeded random graphs and compares each element of four runs with ONNX Runtime's. The
runs have plain inputs, then outliers and zeros, then infinities and NaN. A graph that fails, or is
refused, is cut down to its first value that fails, and kept in WORK/failed/SEED. The exit status is
1 if there is one.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.harness.command import add_granary_options, exit_with, find_granary, positive
from benchmarks.harness.process import Command
from benchmarks.models.data_set import read_tensors

from .generate import grow, write_case
from .graph import Graph, Value
from .reference import Interval

SECONDS_PER_COMMAND = 120
GRAPHS_PER_REPORT = 50


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/checks/fuzz_graphs", description=__doc__)
    add = parser.add_argument
    add("--count", type=positive, default=5000, help="how many graphs; default: 5000")
    add("--seed", type=positive, default=1, help="that of the first graph; default: 1")
    add("--target", default="native", help="one that this machine can run; default: native")
    add_granary_options(parser, work_folder="fuzz")
    return parser.parse_args()


def failure_of(command: Command) -> str | None:
    try:
        ended = subprocess.run(
            command, capture_output=True, text=True, timeout=SECONDS_PER_COMMAND, check=False
        )
    except subprocess.TimeoutExpired:
        return f"no end after {SECONDS_PER_COMMAND} s"
    return f"{ended.stderr.strip()} (status {ended.returncode})" if ended.returncode else None


def mismatch(actual: Any, interval: Interval) -> str | None:
    want = interval.array
    if (actual.dtype, actual.shape) != (want.dtype, want.shape):
        return f"it is {actual.dtype}{list(actual.shape)}, expected {want.dtype}{list(want.shape)}"
    outside = np.argwhere(interval.outside(actual))
    if len(outside) == 0:
        return None
    at = tuple(outside[0])
    return (
        f"{len(outside)} of {want.size} elements are off; {outside[0].tolist()} is {actual[at]!s}, "
        f"expected {want[at]!s} within {interval.radius[at]:.1e}"
    )


class Fuzzer:
    def __init__(self, granary: Path, target: str, scratch: Path, kept: Path) -> None:
        self.granary = granary
        self.options: Command = [f"--target={target}", f"--cache={scratch}/cache"]
        self.scratch = scratch
        self.kept = kept
        self.elements = 0
        self.unbounded_elements = 0

    def agrees(self, seed: int) -> bool:
        """Tests one graph. If it fails, this keeps and reports the first value that does."""
        graph, outputs = grow(seed)
        for interval in (interval for y in outputs for interval in y.intervals):
            self.elements += interval.radius.size
            self.unbounded_elements += int(np.isinf(interval.radius).sum())
        if not self._failure(self.scratch / "case", graph, outputs):
            return True
        for wanted in [*([value] for value in graph.values), outputs]:
            if failure := self._failure(self.kept / str(seed), graph, wanted):
                print(f"seed {seed}: {failure}", flush=True)
                return False
        print(f"seed {seed}: {self.kept / str(seed)} fails only in some runs", flush=True)
        return False

    def _failure(self, folder: Path, graph: Graph, outputs: list[Value]) -> str | None:
        shutil.rmtree(folder, ignore_errors=True)
        data_sets = write_case(folder, graph, outputs)
        compiled = folder / "compiled"
        model = folder / "model.onnx"
        if failure := failure_of([self.granary, "compile", model, "-o", compiled, *self.options]):
            return failure
        for index, data_set in enumerate(data_sets):
            actual = data_set / "actual"
            paths: Command = [compiled, "--inputs", data_set, "--outputs", actual]
            if failure := failure_of([self.granary, "run", *paths]):
                return failure
            for y, array in zip(outputs, read_tensors(actual, "output"), strict=True):
                if failure := mismatch(array, y.intervals[index]):
                    return f"{data_set}: {y.name}: {failure}"
        return None


def main() -> int:
    arguments = parse_arguments()
    work: Path = arguments.work
    granary = find_granary(arguments)
    seeds = range(arguments.seed, arguments.seed + arguments.count)
    failed = 0
    # The inputs are meant to cause overflow and NaN, so NumPy need not warn of them.
    with TemporaryDirectory(dir=work) as scratch, np.errstate(all="ignore"):
        fuzzer = Fuzzer(granary, arguments.target, Path(scratch), work / "failed")
        for done, seed in enumerate(seeds, 1):
            failed += not fuzzer.agrees(seed)
            if done % GRAPHS_PER_REPORT == 0:
                print(f"{done} of {len(seeds)}, {failed} failed", file=sys.stderr)
    print(
        f"{len(seeds) - failed} of {len(seeds)} graphs agree, from seeds {seeds[0]} to {seeds[-1]}"
    )
    print(f"{fuzzer.unbounded_elements:,} of their {fuzzer.elements:,} elements were not compared")
    return 1 if failed else 0


if __name__ == "__main__":
    exit_with(main)
