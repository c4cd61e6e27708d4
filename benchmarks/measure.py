"""Takes every figure for one model.

The engines take turns in short bursts, so that a drift in the machine's speed reaches them all.
"""

import shutil
import statistics
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from .engine_process import engine_process
from .engines import COMPILERS, Job
from .process import CommandError, run, script

THREAD_COUNTS = (1, 2)
TOLERANCE = 1e-4
# A last bit of difference moves a quantised activation by a whole step. So ONNX Runtime is 0.15 from
# its own outputs once the shapes are fixed, and 0.2 from those of the float model.
QUANTISED_TOLERANCE = 0.2
QUANTISED_MODELS = ("minilm_int8",)
MEGABYTE = 1e6
BURST_MS = 250
# An engine leaves the rounds when its bursts' medians add up to this.
PATIENCE_MS = 8000

COPY = "cp"  # Stands among the engines, as the least that a build which writes weights can take.
BUILDS = {"cold": "none", "warm": "none", "retrained": "retrained", "edited": "edited"}


@dataclass
class Figures:
    """One engine's for one model. A figure of a run ends in its number of threads."""

    values: dict[str, float] = field(default_factory=dict)
    failure: str = ""


def fixed_copy(case: Path, change: str, scratch: Path) -> Path:
    model = scratch / change / "model.onnx"
    if not model.exists():
        model.parent.mkdir()
        run(script("changes", case, change, model))
        run(["sync"])
    return model


def check_outputs(case: Path, first_answer: dict[str, float]) -> None:
    measure, limit = (
        ("euclidean_error", QUANTISED_TOLERANCE)
        if case.name in QUANTISED_MODELS
        else ("error", TOLERANCE)
    )
    if first_answer[measure] > limit:
        raise CommandError(f"its outputs are off by {first_answer[measure]:.1e}")


class Benchmark:
    def __init__(self, case: Path, engines: list[str], scratch: Path) -> None:
        self.case, self.engines, self.scratch = case, engines, scratch
        self.figures: defaultdict[str, Figures] = defaultdict(Figures)

    def measure(self, rounds: int, rebuilding: list[str]) -> dict[str, Figures]:
        """The engines in `rebuilding` compile again after the cold build."""
        self._compile("cold", self.engines)
        for threads in THREAD_COUNTS:
            self._infer(threads, rounds)
        for build in list(BUILDS)[1:]:
            self._compile(build, rebuilding)
        return dict(self.figures)

    def _job(self, engine: str, change: str = "none") -> Job:
        model = fixed_copy(self.case, change, self.scratch)
        folder = self.scratch / engine
        return Job(self.case, change, model, folder / "output", folder / "cache")

    def _working(self, engines: list[str]) -> list[str]:
        return [engine for engine in engines if not self.figures[engine].failure]

    @contextmanager
    def _trying(self, engine: str) -> Iterator[dict[str, float]]:
        try:
            yield self.figures[engine].values
        except CommandError as error:
            self.figures[engine].failure = str(error)

    def _emptied(self, engine: str, build: str) -> Job:
        job = self._job(engine, BUILDS[build])
        shutil.rmtree(job.output, ignore_errors=True)
        job.output.mkdir(parents=True)
        job.cache.mkdir(exist_ok=True)
        return job

    def _compile(self, build: str, engines: list[str]) -> None:
        job = self._emptied(COPY, build)
        copy = run(["cp", *job.model.parent.iterdir(), job.output])
        self.figures[COPY].values[build] = copy.wall_ms
        shutil.rmtree(job.output)
        for engine in self._working([each for each in engines if each in COMPILERS]):
            job = self._emptied(engine, build)
            with self._trying(engine) as values, engine_process(engine, job) as process:
                values[build] = process.answer()["compile_ms"]
                # Granary's static library is an alternative to its shared one.
                files = [path for path in job.output.iterdir() if path.suffix != ".a"]
                values.setdefault("output_mb", sum(f.stat().st_size for f in files) / MEGABYTE)
            run(["sync"])

    def _infer(self, threads: int, rounds: int) -> None:
        with ExitStack() as stack:
            processes = {}
            for engine in self._working(self.engines):
                with self._trying(engine) as values:
                    started = engine_process(engine, self._job(engine), str(threads))
                    processes[engine] = stack.enter_context(started)
                    first = processes[engine].answer()
                    values |= {f"{name}{threads}": value for name, value in first.items()}
                    check_outputs(self.case, first)

            bursts: defaultdict[str, list[float]] = defaultdict(list)
            for _ in range(rounds):
                for engine in self._working(self.engines):
                    if sum(bursts[engine]) < PATIENCE_MS:
                        with self._trying(engine) as values:
                            bursts[engine].append(processes[engine].burst_ms(BURST_MS))
                            values[f"latency_ms{threads}"] = statistics.median(bursts[engine])
