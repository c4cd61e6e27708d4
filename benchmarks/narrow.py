"""Times the published models that are quantised or in 16 bits beside ONNX Runtime, and compares
their sizes and peak memory. The exit status is 1 if Granary fails, gives wrong outputs or misses a
bound.
"""

import argparse
import statistics

from .engines import TITLES
from .engines.comparison import (
    BASELINE,
    Results,
    comparison_rows,
    figure,
    print_failures,
    ratios,
)
from .harness.command import check_requirements, exit_with, find_granary
from .harness.markdown import print_table
from .models.published import NARROW_MODELS, parse_with_models
from .published import add_timing_options, measure_all, print_machine, ratio_rows

ENGINES = ["granary", BASELINE]

MAX_MEAN_RATIO = 0.8
MAX_RATIO = 1.1
MAX_WEIGHTS_RATIO = 1.15


def report(results: Results, arguments: argparse.Namespace) -> int:
    """Prints the tables, and returns the exit status."""
    counts = " / ".join(map(str, arguments.threads))
    print_machine(arguments)
    measures = [f"latency_ms{threads}" for threads in arguments.threads]
    rows = comparison_rows(results, ENGINES, measures)
    header = ["Model", *(TITLES[engine] for engine in ENGINES)]
    print_table(header, rows, title=f"Latency, ms; threads: {counts}")

    latencies = [ratios(results, "granary", BASELINE, measure) for measure in measures]
    peaks = ratios(results, "granary", BASELINE, f"peak_mb{arguments.threads[-1]}")
    weights = {
        name: size for name in results if (size := figure(results, name, "granary", "weights"))
    }
    columns = {"Latency": latencies, "Peak memory": [peaks], "Weights file over model": [weights]}
    title = f"Granary over {TITLES[BASELINE]}; threads: {counts}"
    print_table(["Model", *columns], ratio_rows(columns, list(results)), title=title)
    print_failures(results, ENGINES)

    if any(len(series) < len(results) for series in latencies):
        return check_requirements({"both engines are right on every model": False})
    return check_requirements(
        {
            f"latency has a geometric mean of at most {MAX_MEAN_RATIO}": all(
                statistics.geometric_mean(each.values()) <= MAX_MEAN_RATIO for each in latencies
            ),
            f"latency is at most {MAX_RATIO} on every model": all(
                max(each.values()) <= MAX_RATIO for each in latencies
            ),
            "peak memory is lower on every model": max(peaks.values()) < 1,
            f"no weights file is more than {MAX_WEIGHTS_RATIO} times its model": (
                max(weights.values()) <= MAX_WEIGHTS_RATIO
            ),
        }
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run narrow", description=__doc__)
    add_timing_options(parser)
    arguments = parse_with_models(parser, NARROW_MODELS)
    arguments.peer = [BASELINE]
    arguments.threads = sorted(set(arguments.threads or (1, 2)))
    return report(measure_all(find_granary(arguments), arguments, fixes_shapes=False), arguments)


if __name__ == "__main__":
    exit_with(main)
