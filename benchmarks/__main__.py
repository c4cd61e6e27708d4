"""Prints tables of Granary's latency, start-up, memory, size and build time, beside its peers' from
the same run. The exit status is 1 if Granary fails on any model or gives wrong outputs.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from .chart import draw
from .engines import TITLES
from .measure import Benchmark
from .program import add_measuring_options, exit_with, positive, set_up
from .table import Results, tables

PEERS = list(TITLES)[1:]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
    add_measuring_options(parser)
    add = parser.add_argument
    add("--peer", action="append", choices=PEERS, help="may be repeated; default: all")
    add("--rounds", type=positive, default=9, help="a latency is their median; default: 9")
    text = "the peers also build this model warm, retrained and edited; may be repeated"
    add("--rebuild", action="append", default=[], metavar="MODEL", help=text)
    add("--chart", type=Path, metavar="FILE", help="also draw the latencies, as .svg or .png")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    zoo = set_up(arguments)

    engines = ["granary", *(peer for peer in PEERS if peer in (arguments.peer or PEERS))]
    results: Results = {}
    for name in arguments.models:
        print(f"measuring {name}", file=sys.stderr)
        with TemporaryDirectory(dir=arguments.work) as scratch:
            rebuilding = engines if name in arguments.rebuild else engines[:1]
            benchmark = Benchmark(zoo / name, engines, Path(scratch))
            results[name] = benchmark.measure(arguments.rounds, rebuilding)
    print("\n".join(tables(results, engines)))
    if arguments.chart:
        draw(results, engines, arguments.chart)
    return 1 if any(figures["granary"].failure for figures in results.values()) else 0


if __name__ == "__main__":
    exit_with(main)
