"""Prints tables of Granary's latency, start-up, memory, size and build time, beside its peers' from
the same run. The exit status is 1 if Granary fails on any model or gives wrong outputs.
"""

import argparse
import os
import shutil
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from .engines import COMPILERS, TITLES, Job
from .engines.client import check_outputs, engine_process
from .harness.command import add_granary_options, exit_with, find_granary, positive
from .harness.markdown import Row, number, print_table
from .harness.process import CommandError, run
from .models.catalog import (
    MEASURED_MODELS,
    QUANTISED_MODELS,
    add_model_arguments,
    fill_zoo,
    fixed_shape_copy,
)

PEERS = list(TITLES)[1:]
CHART_BASELINE = "onnx_runtime"
THREAD_COUNTS = (1, 2)
MEGABYTE = 1e6
# A slow engine skips the remaining rounds once its bursts' medians add up to this.
ENGINE_BUDGET_MS = 8000

# Copying the model's files is timed like an engine: it is a lower bound on writing the weights.
COPY = "cp"
# The builds in their order, each with its change from models/variants.py.
BUILDS = {"cold": "none", "warm": "none", "retrained": "retrained", "edited": "edited"}


@dataclass
class Figures:
    """One engine's measurements on one model. The name of a run's ends in its thread count."""

    values: dict[str, float] = field(default_factory=dict)
    failure: str = ""


Results = dict[str, dict[str, Figures]]  # By model, and then by engine.


class Benchmark:
    """Takes every measurement of one model.

    The engines take turns in short bursts, so that drift in the machine's speed affects them alike.
    """

    def __init__(self, case: Path, engines: list[str], scratch: Path) -> None:
        self.case, self.engines, self.scratch = case, engines, scratch
        self.figures: defaultdict[str, Figures] = defaultdict(Figures)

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

    def _working(self, engines: list[str]) -> list[str]:
        return [engine for engine in engines if not self.figures[engine].failure]

    @contextmanager
    def _recording(self, engine: str) -> Iterator[dict[str, float]]:
        """Yields the engine's values, and records a CommandError as its failure."""
        try:
            yield self.figures[engine].values
        except CommandError as error:
            self.figures[engine].failure = str(error)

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
        for engine in self._working([each for each in engines if each in COMPILERS]):
            job = self._empty_job(engine, build)
            with self._recording(engine) as values, engine_process(engine, job) as process:
                values[build] = process.answer()["compile_ms"]
                # Granary's static library is an alternative to its shared one.
                files = [path for path in job.output.iterdir() if path.suffix != ".a"]
                values.setdefault("output_mb", sum(f.stat().st_size for f in files) / MEGABYTE)
            run(["sync"])

    def _infer(self, threads: int, rounds: int) -> None:
        with ExitStack() as stack:
            processes = {}
            for engine in self._working(self.engines):
                with self._recording(engine) as values:
                    started = engine_process(engine, self._job(engine), str(threads))
                    processes[engine] = stack.enter_context(started)
                    first = processes[engine].answer()
                    values |= {f"{name}{threads}": value for name, value in first.items()}
                    check_outputs(self.case, first)

            bursts: defaultdict[str, list[float]] = defaultdict(list)
            for _ in range(rounds):
                for engine in self._working(self.engines):
                    if sum(bursts[engine]) < ENGINE_BUDGET_MS:
                        with self._recording(engine) as values:
                            bursts[engine].append(processes[engine].burst_ms())
                            values[f"latency_ms{threads}"] = statistics.median(bursts[engine])


def figure(results: Results, model: str, engine: str, measure: str) -> float | None:
    figures = results[model].get(engine, Figures())
    return None if figures.failure else figures.values.get(measure)


def ratios(results: Results, engine: str, peer: str, measure: str) -> dict[str, float]:
    """Returns the engine's figure over the peer's, for each model that both ran."""
    return {
        model: ours / theirs
        for model in results
        if (ours := figure(results, model, engine, measure))
        and (theirs := figure(results, model, peer, measure))
    }


def comparison_rows(results: Results, engines: list[str], measures: list[str]) -> Iterator[Row]:
    """Yields a row for each model, then the summaries. A cell has a figure for each measure."""

    def cell(values: list[float | None]) -> str:
        return " / ".join(map(number, values)) if any(values) else ""

    for model in results:
        figures = [[figure(results, model, engine, m) for m in measures] for engine in engines]
        yield [f"`{model}`", *map(cell, figures)]
    for name, summarise in (("geometric mean", statistics.geometric_mean), ("worst", max)):
        cells = []
        for peer in engines[1:]:
            series = [list(ratios(results, "granary", peer, m).values()) for m in measures]
            cells.append(cell([summarise(values) if values else None for values in series]))
        if cells:
            yield [f"Granary over it: {name}", "", *cells]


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


def failure_rows(results: Results, engine: str) -> list[Row]:
    failures = {model: results[model].get(engine, Figures()).failure for model in results}
    return [[TITLES[engine], f"`{model}`", why] for model, why in failures.items() if why]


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

    if rows := [row for peer in engines[1:] for row in failure_rows(results, peer)]:
        print_table(["Peer", "Model", "Why"], rows, title="What peers cannot build", text_columns=3)
    if rows := failure_rows(results, "granary"):
        print_table(["Engine", "Model", "Why"], rows, title="Failures", text_columns=3)


def draw_chart(results: Results, engines: list[str], path: Path) -> None:
    """Plots each engine's latency over ONNX Runtime's, with a panel for each thread count."""
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "granary"})
    chart, panels = pyplot.subplots(
        ncols=len(THREAD_COUNTS), sharex=True, sharey=True, figsize=(10, 4), layout="constrained"
    )
    others = [engine for engine in engines if engine != CHART_BASELINE]
    for panel, threads in zip(panels, THREAD_COUNTS, strict=True):
        panel.axvline(1, color="grey", linewidth=1)
        for engine, marker in zip(others, "osD^v", strict=False):
            points = ratios(results, engine, CHART_BASELINE, f"latency_ms{threads}")
            panel.scatter(list(points.values()), list(points), marker=marker, label=TITLES[engine])
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.set_xlabel(f"Latency over {TITLES[CHART_BASELINE]}'s; threads: {threads}")
        panel.grid(axis="y", alpha=0.3)
    panels[0].invert_yaxis()
    chart.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    chart.savefig(path, metadata={"Date": None, "Creator": None})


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
        draw_chart(results, engines, arguments.chart)
    return 1 if any(figures["granary"].failure for figures in results.values()) else 0


if __name__ == "__main__":
    exit_with(main)
