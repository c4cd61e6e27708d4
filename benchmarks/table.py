"""Figures as Markdown."""

import statistics
from collections.abc import Iterable, Iterator

from .engines import COMPILERS, TITLES
from .measure import BUILDS, COPY, THREAD_COUNTS, Figures

Results = dict[str, dict[str, Figures]]  # For each model, each engine's figures.

BASELINE = "onnx_runtime"
RUN_MEASURES = {
    "latency_ms": "Latency, ms",
    "first_ms": "Load to first result, ms",
    "peak_mb": "Peak memory, MB",
}


def figure(results: Results, model: str, engine: str, measure: str) -> float | None:
    figures = results[model].get(engine, Figures())
    return None if figures.failure else figures.values.get(measure)


def ratios(results: Results, engine: str, peer: str, measure: str) -> dict[str, float]:
    """For the models that both ran."""
    return {
        model: ours / theirs
        for model in results
        if (ours := figure(results, model, engine, measure))
        and (theirs := figure(results, model, peer, measure))
    }


def number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def table(title: str, header: list[str], rows: Iterable[list[str]], align: str = "--:") -> str:
    lines = [header, ["---"] + [align] * (len(header) - 1), *rows]
    return "\n".join([f"### {title}\n", *map(row, lines), ""])


def comparison(results: Results, title: str, measure: str, engines: list[str]) -> str:
    rows = [
        [f"`{model}`", *(number(figure(results, model, engine, measure)) for engine in engines)]
        for model in results
    ]
    each_peers = [ratios(results, "granary", peer, measure).values() for peer in engines[1:]]
    for name, summarise in (("geometric mean", statistics.geometric_mean), ("worst", max)):
        cells = [number(summarise(values) if values else None) for values in each_peers]
        if cells:
            rows.append([f"Granary over it: {name}", "", *cells])
    return table(title, ["Model", *(TITLES[engine] for engine in engines)], rows)


def builds(results: Results) -> str:
    rows = [
        [f"`{model}`", TITLES.get(engine, f"`{COPY}`")]
        + [number(figure(results, model, engine, build)) for build in BUILDS]
        for model in results
        for engine in (*COMPILERS, COPY)
        if figure(results, model, engine, "warm")
    ]
    return table("Builds, ms", ["Model", "By", *map(str.capitalize, BUILDS)], rows)


def footprints(results: Results, engines: list[str]) -> str:
    def cell(model: str, engine: str) -> str:
        runtime = figure(results, model, engine, "runtime_mb1")
        output = figure(results, model, engine, "output_mb")
        if runtime is None:
            return ""
        return f"{number(output) or 'model'} + {number(runtime)}"

    rows = [[f"`{model}`", *(cell(model, engine) for engine in engines)] for model in results]
    header = ["Model", *(TITLES[engine] for engine in engines)]
    return table("Code and weights + runtime, MB", header, rows)


def failures(results: Results) -> str:
    rows = [
        [f"`{model}`", TITLES[engine], figures.failure.replace("|", "\\|")]
        for model, engines in results.items()
        for engine, figures in engines.items()
        if figures.failure
    ]
    return table("Failures", ["Model", "Engine", "Why"], rows, "---") if rows else ""


def tables(results: Results, engines: list[str]) -> Iterator[str]:
    for measure, title in RUN_MEASURES.items():
        for threads in THREAD_COUNTS:
            heading = f"{title}, {threads} thread{'s' * (threads > 1)}"
            yield comparison(results, heading, f"{measure}{threads}", engines)
    yield comparison(results, "Error, over the largest output", "error1", engines[:1])
    compilers = [engine for engine in engines if engine in COMPILERS]
    yield comparison(results, "Cold build, ms", "cold", compilers)
    yield builds(results)
    yield footprints(results, engines)
    yield failures(results)
