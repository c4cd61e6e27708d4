"""Each engine's latency over ONNX Runtime's, as a chart."""

from pathlib import Path

from matplotlib import pyplot

from .engines import TITLES
from .measure import THREAD_COUNTS
from .table import BASELINE, Results, ratios

MARKERS = "osD^v"


def draw(results: Results, engines: list[str], path: Path) -> None:
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "granary"})
    chart, panels = pyplot.subplots(
        ncols=len(THREAD_COUNTS), sharex=True, sharey=True, figsize=(10, 4), layout="constrained"
    )
    others = [engine for engine in engines if engine != BASELINE]
    for panel, threads in zip(panels, THREAD_COUNTS, strict=True):
        panel.axvline(1, color="grey", linewidth=1)
        for engine, marker in zip(others, MARKERS, strict=False):
            points = ratios(results, engine, BASELINE, f"latency_ms{threads}")
            panel.scatter(list(points.values()), list(points), marker=marker, label=TITLES[engine])
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.set_xlabel(f"Latency over {TITLES[BASELINE]}'s; threads: {threads}")
        panel.grid(axis="y", alpha=0.3)
    panels[0].invert_yaxis()
    chart.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    chart.savefig(path, metadata={"Date": None, "Creator": None})
