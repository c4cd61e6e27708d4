"""Times published models compiled for x86-64, beside the same for this machine's own level.

Both libraries take turns in one process, with mapped weights, and a time is the median of its runs.
"""

import argparse
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import granary

from .harness.command import add_granary_options, check_requirements, exit_with, find_granary
from .harness.markdown import Row, number, print_table
from .harness.process import run
from .models.data_set import read_tensors
from .models.published import make_case, parse_with_models

MODELS = [
    "resnet50",
    "resnet50_qdq",
    "minilm",
    "minilm_int8",
    "whisper_encoder",
    "smollm2",
    "smollm2_q4",
]
SECONDS = 4
RUNS_IN_A_TURN = 3
MAX_RATIO = 1.05
HEADER = ["Model", "Own level, ms", "x86-64, ms", "Ratio", "Load: own level, ms", "x86-64, ms"]
HEADER += ["Library: own level, MB", "x86-64, MB", "Weights, ratio"]


def measure(program: Path, case: Path, cache: Path) -> list[float]:
    inputs = read_tensors(max(case.glob("test_data_set_*")), "input")
    models, loads, libraries, weights = [], [], [], []
    for target in "native", "x86-64":
        with TemporaryDirectory() as out:
            flags = [f"--target={target}", f"--cache={cache}", f"--output={out}"]
            run([program, "compile", case / "model.onnx", *flags])
            start = time.perf_counter()
            models.append(granary.load(out, threads=1, mmap=True))
            loads.append(1000 * (time.perf_counter() - start))
            libraries.append(Path(out, "libmodel.so").stat().st_size / 1e6)
            weights.append(Path(out, "model.weights").stat().st_size)
    times: list[list[float]] = [[], []]
    end = time.perf_counter() + SECONDS
    while time.perf_counter() < end:
        for model, own in zip(models, times, strict=True):
            for _ in range(RUNS_IN_A_TURN):
                start = time.perf_counter()
                model(*inputs)
                own.append(1000 * (time.perf_counter() - start))
    own_ms, all_ms = map(statistics.median, times)
    return [own_ms, all_ms, all_ms / own_ms, *loads, *libraries, weights[1] / weights[0]]


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run levels", description=__doc__)
    add_granary_options(parser)
    options = parse_with_models(parser, MODELS)
    program = find_granary(options)
    verdicts = {}

    def rows() -> Iterator[Row]:
        for name in options.models:
            figures = measure(
                program, make_case(options.work, name), options.work / "published-cache"
            )
            verdicts[f"{name} is within 5%"] = figures[2] <= MAX_RATIO
            yield [name, *map(number, figures)]

    print_table(HEADER, rows())
    return check_requirements(verdicts)


if __name__ == "__main__":
    exit_with(main)
