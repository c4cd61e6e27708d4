"""Prints tables of Granary's latency, start-up, memory, size and build time, beside its peers' from
the same run. The exit status is 1 if Granary fails on any model or gives wrong outputs.
"""

import argparse
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from .engines import COMPILERS, TITLES, Job
from .engines.client import BURST_MS, check_outputs, engine_process
from .engines.comparison import (
    Contest,
    Figures,
    Results,
    comparison_rows,
    draw_chart,
    figure,
    print_failures,
)
from .harness.command import add_granary_options, exit_with, find_granary, positive
from .harness.markdown import Row, number, print_table
from .harness.process import run
from .models.catalog import (
    MEASURED_MODELS,
    QUANTISED_MODELS,
    add_model_arguments,
    fill_zoo,
    fixed_shape_copy,
)

PEERS = list(TITLES)[1:]
THREAD_COUNTS = (1, 2)
MEGABYTE = 1e6

# Copying the model's files is timed like an engine: it is a lower bound on writing the weights.
COPY = "cp"
# The builds in their order, each with its change from models/variants.py.
BUILDS = {"cold": "none", "warm": "none", "retrained": "retrained", "edited": "edited"}


class Benchmark(Contest):
    """Takes every measurement of one model."""

    def __init__(self, case: Path, engines: list[str], scratch: Path) -> None:
        super().__init__()
        self.case, self.engines, self.scratch = case, engines, scratch

    def measure(self, rounds: int, rebuilding: list[str]) -> dict[str, Figures]:
        """Every compiler does the cold build, and those in `rebuilding` do the other builds too."""
        self._compile("cold", self.engines)
        for threads in THREAD_COUNTS:
            self._infer(threads, rounds)
        for build in list(BUILDS)[1:]:
            self._compile(build, rebuilding)
        return dict(self.figures)

    def _job(self, engine: str, change: str = "none") -> Job:
        model = fixed_shape_copy(self.case, change, self.scratch)
        folder = self.scratch / engine
        return Job(self.case, change, model, folder / "output", folder / "cache")

    def _empty_job(self, engine: str, build: str) -> Job:
        job = self._job(engine, BUILDS[build])
        shutil.rmtree(job.output, ignore_errors=True)
        job.output.mkdir(parents=True)
        job.cache.mkdir(exist_ok=True)
        return job

    def _compile(self, build: str, engines: list[str]) -> None:
        job = self._empty_job(COPY, build)
        copy = run(["cp", *job.model.parent.iterdir(), job.output])
        self.figures[COPY].values[build] = copy.wall_ms
        shutil.rmtree(job.output)
        for engine in self.working([each for each in engines if each in COMPILERS]):
            job = self._empty_job(engine, build)
            with self.recording(engine) as values, engine_process(engine, job) as process:
                values[build] = process.answer()["compile_ms"]
                # Granary's static library is an alternative to its shared one.
                files = [path for path in job.output.iterdir() if path.suffix != ".a"]
                values.setdefault("output_mb", sum(f.stat().st_size for f in files) / MEGABYTE)
            run(["sync"])

    def _infer(self, threads: int, rounds: int) -> None:
        with ExitStack() as stack:
            processes = {}
            for engine in self.working(self.engines):
                with self.recording(engine) as values:
                    started = engine_process(engine, self._job(engine), str(threads))
                    processes[engine] = stack.enter_context(started)
                    first = processes[engine].answer()
                    values |= {f"{name}{threads}": value for name, value in first.items()}
                    check_outputs(self.case, first)
            self.take_turns(processes, threads, rounds, BURST_MS)


def size_rows(results: Results, engines: list[str]) -> Iterator[Row]:
    def cell(model: str, engine: str) -> str:
        runtime = figure(results, model, engine, "runtime_mb1")
        output = figure(results, model, engine, "output_mb")
        return "" if runtime is None else f"{number(output) or 'model'} + {number(runtime)}"

    for model in results:
        yield [f"`{model}`", *(cell(model, engine) for engine in engines)]


def rebuild_rows(results: Results) -> Iterator[Row]:
    for model in results:
        for engine in COMPILERS:
            if figure(results, model, engine, "warm"):
                times = [figure(results, model, engine, build) for build in BUILDS]
                times.append(figure(results, model, COPY, "warm") if engine == "granary" else None)
                yield [f"`{model}`", TITLES[engine], *map(number, times)]


def print_errors(results: Results) -> None:
    errors = []
    for model in results:
        if model not in QUANTISED_MODELS:
            errors += [figure(results, model, "granary", f"error{n}") for n in THREAD_COUNTS]
        elif (error := figure(results, model, "granary", "euclidean_error1")) is not None:
            print(f"Granary's Euclidean error on `{model}` is {error:.2f}.\n")
    if known := [error for error in errors if error is not None]:
        bound = f"at most {max(known):.2e} of the largest output".replace("e-0", "e-")
        print(f"Granary's outputs differ from the expected ones by {bound}.\n")


def print_results(results: Results, engines: list[str]) -> None:
    """Prints the tables of docs/performance.md, in its order."""
    print_errors(results)
    header = ["Model", *(TITLES[engine] for engine in engines)]
    for title, measure in (
        ("Latency, ms", "latency_ms"),
        ("Load to first result, ms", "first_ms"),
        ("Peak memory, MB", "peak_mb"),
    ):
        measures = [f"{measure}{threads}" for threads in THREAD_COUNTS]
        print_table(header, comparison_rows(results, engines, measures), title=title)
    print_table(header, size_rows(results, engines), title="Code and weights + runtime, MB")

    compilers = [engine for engine in engines if engine in COMPILERS]
    header = ["Model", *(TITLES[engine] for engine in compilers)]
    print_table(header, comparison_rows(results, compilers, ["cold"]), title="Cold, ms")
    header = ["Model", "By", *map(str.capitalize, BUILDS), f"`{COPY}`, warm"]
    print_table(header, rebuild_rows(results), title="Again, ms", text_columns=2)
    print_failures(results, engines)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/run latency", description=__doc__)
    add_granary_options(parser)
    add_model_arguments(parser, MEASURED_MODELS)
    add = parser.add_argument
    add("--peer", action="append", choices=PEERS, help="may be repeated; default: all")
    add("--rounds", type=positive, default=9, help="a latency is their median; default: 9")
    text = "the peers also build this model warm, retrained and edited; may be repeated"
    add("--rebuild", action="append", default=[], metavar="MODEL", help=text)
    add("--chart", type=Path, metavar="FILE", help="also draw the latencies, as .svg or .png")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    zoo = fill_zoo(arguments, arguments.models)
    os.environ["GRANARY"] = str(find_granary(arguments))

    engines = ["granary", *(peer for peer in PEERS if peer in (arguments.peer or PEERS))]
    results: Results = {}
    for name in arguments.models:
        print(f"measuring {name}", file=sys.stderr)
        with TemporaryDirectory(dir=arguments.work) as scratch:
            rebuilding = engines if name in arguments.rebuild else engines[:1]
            benchmark = Benchmark(zoo / name, engines, Path(scratch))
            results[name] = benchmark.measure(arguments.rounds, rebuilding)
    print_results(results, engines)
    if arguments.chart:
        draw_chart(results, engines, THREAD_COUNTS, arguments.chart)
    return 1 if any(figures["granary"].failure for figures in results.values()) else 0


if __name__ == "__main__":
    exit_with(main)
