"""Prints tables of Granary's latency, start-up, memory, size and build time, beside its peers' from
the same run. The exit status is 1 if Granary fails on any model or gives wrong outputs.
"""

import argparse
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from .chart import draw
from .engines import TITLES
from .measure import Benchmark
from .program import (
    add_granary_option,
    add_zoo_options,
    exit_with,
    fill_zoo,
    find_granary,
    positive,
)
from .table import Results, tables

MODELS = [
    "resnet18",
    "resnet50",
    "mobilenet_v2",
    "vit_b_16",
    "bert_base",
    "minilm",
    "minilm_trained",
    "distilgpt2",
    "llama_small",
    "lstm_tagger",
]
PEERS = list(TITLES)[1:]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", default=MODELS, metavar="MODEL", help=f"default: {' '.join(MODELS)}")
    add_granary_option(parser)
    add_zoo_options(parser)
    add("--peer", action="append", choices=PEERS, help="may be repeated; default: all")
    add("--rounds", type=positive, default=9, help="a latency is their median; default: 9")
    text = "the peers also build this model warm, retrained and edited; may be repeated"
    add("--rebuild", action="append", default=[], metavar="MODEL", help=text)
    add("--chart", type=Path, metavar="FILE", help="also draw the latencies, as .svg or .png")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    work: Path = arguments.work
    zoo: Path = arguments.zoo or work / "zoo"
    work.mkdir(parents=True, exist_ok=True)
    fill_zoo(zoo, arguments.models)
    os.environ["GRANARY"] = str(find_granary(arguments.granary, work))

    engines = ["granary", *(peer for peer in PEERS if peer in (arguments.peer or PEERS))]
    results: Results = {}
    for name in arguments.models:
        print(f"measuring {name}", file=sys.stderr)
        with TemporaryDirectory(dir=work) as scratch:
            rebuilding = engines if name in arguments.rebuild else engines[:1]
            benchmark = Benchmark(zoo / name, engines, Path(scratch))
            results[name] = benchmark.measure(arguments.rounds, rebuilding)
    print("\n".join(tables(results, engines)))
    if arguments.chart:
        draw(results, engines, arguments.chart)
    return 1 if any(figures["granary"].failure for figures in results.values()) else 0


if __name__ == "__main__":
    exit_with(main)
