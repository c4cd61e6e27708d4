"""Times engines in turns, and sets their figures side by side in tables and a chart."""

import operator
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..harness.markdown import Row, number, print_table
from ..harness.process import CommandError
from . import TITLES
from .client import EngineProcess

BASELINE = "onnx_runtime"
# An engine whose runs outlast its bursts skips the remaining rounds once their medians add up to
# this.
MAX_TOTAL_MS = 8000


@dataclass
class Figures:
    """One engine's measurements on one model. The name of a run's ends in its thread count."""

    values: dict[str, float] = field(default_factory=dict)
    rounds: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    failure: str = ""


Results = dict[str, dict[str, Figures]]  # By model, and then by engine.


class Contest:
    """Collects the figures of several engines on one model. One that fails drops out."""

    def __init__(self) -> None:
        self.figures: defaultdict[str, Figures] = defaultdict(Figures)

    def working(self, engines: Iterable[str]) -> list[str]:
        return [engine for engine in engines if not self.figures[engine].failure]

    @contextmanager
    def recording(self, engine: str) -> Iterator[dict[str, float]]:
        """Yields the engine's values, and records a CommandError as its failure."""
        try:
            yield self.figures[engine].values
        except CommandError as error:
            self.figures[engine].failure = str(error)

    def take_turns(
        self, processes: dict[str, EngineProcess], threads: int, rounds: int, burst_ms: float
    ) -> None:
        """Records latencies from short bursts, so that drift in speed affects all engines alike."""
        timers = {engine: partial(each.burst_ms, burst_ms) for engine, each in processes.items()}
        self.alternate(timers, f"latency_ms{threads}", rounds)

    def alternate(
        self, timers: Mapping[str, Callable[[], float]], measure: str, rounds: int
    ) -> None:
        """Calls each engine's timer once in each round, and records the times in ms."""
        for _ in range(rounds):
            for engine in self.working(timers):
                bursts = self.figures[engine].rounds[measure]
                if sum(bursts) < MAX_TOTAL_MS:
                    with self.recording(engine) as values:
                        bursts.append(timers[engine]())
                        values[measure] = statistics.median(bursts)


def figure(results: Results, model: str, engine: str, measure: str) -> float | None:
    figures = results[model].get(engine, Figures())
    return None if figures.failure else figures.values.get(measure)


def ratios(results: Results, engine: str, peer: str, measure: str) -> dict[str, float]:
    """Returns the engine's figure over the peer's, for each model that both ran.

    Latencies are divided round by round, so that drift between the rounds cancels.
    """

    def samples(model: str, name: str) -> list[float]:
        value = figure(results, model, name, measure)
        return (results[model][name].rounds.get(measure) or [value]) if value else []

    return {
        model: statistics.median(map(operator.truediv, ours, theirs))
        for model in results
        if (ours := samples(model, engine)) and (theirs := samples(model, peer))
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


def failure_rows(results: Results, engine: str) -> list[Row]:
    failures = {model: results[model].get(engine, Figures()).failure for model in results}
    return [[TITLES[engine], f"`{model}`", why] for model, why in failures.items() if why]


def print_failures(results: Results, engines: list[str]) -> None:
    """Says why cells are empty. The first engine is Granary, and the others are its peers."""
    if rows := [row for peer in engines[1:] for row in failure_rows(results, peer)]:
        print_table(["Peer", "Model", "Why"], rows, title="What peers cannot build", text_columns=3)
    if rows := failure_rows(results, engines[0]):
        print_table(["Engine", "Model", "Why"], rows, title="Failures", text_columns=3)


def draw_chart(
    results: Results, engines: list[str], thread_counts: Sequence[int], path: Path
) -> None:
    """Plots each engine's latency over ONNX Runtime's, with a panel for each thread count."""
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "granary"})
    chart = pyplot.figure(figsize=(10, 2 + len(results) / 5), layout="constrained")
    (panels,) = chart.subplots(ncols=len(thread_counts), sharex=True, sharey=True, squeeze=False)
    others = [engine for engine in engines if engine != BASELINE]
    for panel, threads in zip(panels, thread_counts, strict=True):
        panel.axvline(1, color="grey", linewidth=1)
        for engine, marker in zip(others, "osD^v", strict=False):
            points = ratios(results, engine, BASELINE, f"latency_ms{threads}")
            panel.scatter(list(points.values()), list(points), marker=marker, label=TITLES[engine])
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.set_xlabel(f"Latency over {TITLES[BASELINE]}'s; threads: {threads}")
        panel.grid(axis="y", alpha=0.3)
    panels[0].invert_yaxis()
    chart.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    chart.savefig(path, metadata={"Date": None, "Creator": None})
