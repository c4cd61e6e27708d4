"""Takes every figure for one model.

Each round measures Granary and then what it is held against, so that a drift in the machine's speed
reaches both. Only one process runs at a time, so no idle worker thread spins beside another's.
"""

import shutil
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .process import Command, run, script

THREAD_COUNTS = (1, 2)
TOLERANCE = 1e-4
MEGABYTE = 1e6


@dataclass(frozen=True)
class Comparison:
    """One row of the table. Another peer is another `baseline` for the same `measure`."""

    measure: str
    unit: str
    baseline: str


Pair = tuple[float, float]  # Granary's figure, then the baseline's.
Samples = Iterator[tuple[Comparison, Pair]]


@dataclass(frozen=True)
class Figures:
    error: float
    medians: dict[Comparison, Pair]

    def is_correct(self) -> bool:
        return self.error <= TOLERANCE


class Benchmark:
    def __init__(self, granary: Path, case: Path, scratch: Path) -> None:
        self.granary = granary
        self.model = case / "model.onnx"
        self.data_set = case / "test_data_set_0"
        self.scratch = scratch

    def measure(self, rounds: int, repeat: int) -> Figures:
        samples: defaultdict[Comparison, list[Pair]] = defaultdict(list)
        for _ in range(rounds):
            for comparison, pair in (*self._compile(), *self._infer(repeat)):
                samples[comparison].append(pair)
        medians = {
            comparison: (
                statistics.median(ours for ours, _ in pairs),
                statistics.median(theirs for _, theirs in pairs),
            )
            for comparison, pairs in samples.items()
        }
        return Figures(max(map(self._error, THREAD_COUNTS)), medians)

    def _emptied(self, name: str) -> Path:
        folder = self.scratch / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        return folder

    def _compile(self) -> Samples:
        command: Command = [self.granary, "compile", self.model, "--cache", self._emptied("cache")]
        files = sorted(self.model.parent.glob("model.onnx*"))

        cold = run([*command, "-o", self._emptied("compiled")])
        load_ms = run(script("onnx_runtime", "load", self.model)).figure("load_ms")
        warm = run([*command, "-o", self._emptied("compiled")])
        copy = run(["cp", *files, self._emptied("copy")])

        yield Comparison("Cold compile", "ms", "ONNX Runtime's load"), (cold.wall_ms, load_ms)
        yield Comparison("Warm compile", "ms", "`cp` of the model"), (warm.wall_ms, copy.wall_ms)
        size = sum(file.stat().st_size for file in files)
        megabytes = (cold.peak_bytes / MEGABYTE, size / MEGABYTE)
        yield Comparison("Peak memory, compiling", "MB", "The weights"), megabytes

    def _infer(self, repeat: int) -> Samples:
        peaks: list[Pair] = []
        for threads in THREAD_COUNTS:
            command: Command = [self.granary, "run", self.scratch / "compiled"]
            command += ["--inputs", self.data_set, "--outputs", self._emptied(f"outputs{threads}")]
            ours = run([*command, f"--threads={threads}", f"--repeat={repeat}"])
            theirs = run(
                script("onnx_runtime", "run", self.model, self.data_set, str(threads), str(repeat))
            )
            latencies = (ours.figure("median_ms"), theirs.figure("median_ms"))
            measure = f"Latency, {threads} thread{'s' if threads > 1 else ''}"
            yield Comparison(measure, "ms", "ONNX Runtime"), latencies
            peaks.append((ours.peak_bytes / MEGABYTE, theirs.peak_bytes / MEGABYTE))
        yield Comparison("Peak memory, running", "MB", "ONNX Runtime, with Python"), peaks[-1]

    def _error(self, threads: int) -> float:
        outputs = self.scratch / f"outputs{threads}"
        return run(script("data_set", "error", self.data_set, outputs)).figure("error")
