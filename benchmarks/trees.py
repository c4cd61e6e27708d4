"""Compares ensembles of decision trees in Granary and in ONNX Runtime, and retrains them.

Each model is compiled once, with a symbolic batch. Both engines are called from C++, since a call
from Python takes longer than one row does. They run alternately, each in a process of its own.
"""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from skl2onnx import to_onnx
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor

from .engines import onnx_runtime
from .harness.command import (
    add_granary_options,
    check_requirements,
    exit_with,
    find_granary,
    positive,
)
from .harness.markdown import number, print_table
from .harness.process import CommandError, run
from .models.catalog import TOLERANCE

FEATURES = 30
TRAINING_ROWS = 5000
ROWS = 1000
THREADS = (1, 2)
CALLS = ("One row", "The same row again", f"{ROWS:,} rows")
TIMER_SOURCE = Path(__file__).parent / "programs/time_rows.cc"


def boosted(**limits: int | None) -> Any:
    return HistGradientBoostingRegressor(max_iter=500, random_state=0, **limits)


MODELS: dict[str, Callable[[], Any]] = {
    "500 boosted trees of depth 6": lambda: boosted(max_depth=6, max_leaf_nodes=None),
    "500 boosted trees of 31 leaves": lambda: boosted(max_leaf_nodes=31),
    "A forest of 50 unpruned trees": lambda: RandomForestRegressor(
        50, max_features=0.3, random_state=0
    ),
}


def table(rows: int, seed: int) -> tuple[Any, Any]:
    x, y = make_friedman1(rows, FEATURES, noise=1, random_state=seed)
    return x.astype(np.float32), y


def train_and_compile(granary: Path, name: str, seed: int, folder: Path) -> int:
    """Leaves the model's files in `folder`, and returns how many kernels were compiled."""
    x, y = table(TRAINING_ROWS, seed)
    folder.mkdir(exist_ok=True)
    onnx.save(to_onnx(MODELS[name]().fit(x, y), x[:1]), folder / "model.onnx")
    flags = ["--name=model", "--cache=store", "--report=report.json"]
    run([granary, "compile", "model.onnx", "-o", ".", *flags], folder)
    return int(json.loads((folder / "report.json").read_text())["kernels"]["compiled_locally"])


def build_timer(folder: Path) -> None:
    headers = Path(sys.prefix, "include/onnxruntime/core/session")
    flags = ["-std=c++23", "-O2", f"-I{headers}", "-I.", "-L.", "-Wl,-rpath,$ORIGIN"]
    run(["g++", *flags, TIMER_SOURCE, "-lmodel", "-ldl", "-o", "time_rows"], folder)


def measure(folder: Path, threads: int, rounds: int) -> Any:
    """Returns the median microseconds, as [Granary or ONNX Runtime, kind of call]."""
    times, scores = [], []
    for engine in ["granary", *onnx_runtime.libraries()] * rounds:
        timed = run([folder / "time_rows", str(engine), str(threads), str(FEATURES)], folder)
        times.append([float(word) for word in timed.output.split()])
        scores.append(np.fromfile(folder / "scores.bin", np.float32))
    if not np.ptp(scores, axis=0).max() <= TOLERANCE * np.abs(scores).max():
        raise CommandError("the engines' scores differ")
    return np.median(np.reshape(times, (rounds, 2, len(CALLS))), axis=0)


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run trees", description=__doc__)
    parser.add_argument("--rounds", type=positive, default=7, help="default: 7")
    add_granary_options(parser)
    arguments = parser.parse_args()
    granary = find_granary(arguments)

    rows, requirements = [], {}
    for name in MODELS:
        with TemporaryDirectory(dir=arguments.work) as scratch:
            folder = Path(scratch).absolute()
            compiled = [train_and_compile(granary, name, seed, folder) for seed in (1, 2)]
            build_timer(folder)
            table(ROWS, seed=3)[0].tofile(folder / "rows.bin")
            times = np.array([measure(folder, threads, arguments.rounds) for threads in THREADS])
        ours, theirs = times[:, 0], times[:, 1]
        for index, call in enumerate(CALLS):
            cells = [" / ".join(map(number, x[:, index])) for x in (ours, theirs, ours / theirs)]
            rows.append([name if index == 0 else "", call, *cells])
        requirements[f"{name}: retraining compiles nothing"] = compiled[0] > 0 and compiled[1] == 0
        requirements[f"{name}: no slower than ONNX Runtime"] = bool(np.all(ours <= theirs))
    header = ["Model", "Call", "Granary, µs", "ONNX Runtime, µs", "Granary over it"]
    print_table(header, rows, text_columns=2)
    return check_requirements(requirements)


if __name__ == "__main__":
    exit_with(main)
