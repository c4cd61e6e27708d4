"""Prints a table for each model: Granary's error, latency, compile time and peak memory, beside
ONNX Runtime's from the same run. The exit status is 1 if any model fails or gives wrong outputs.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from .measure import Benchmark
from .process import CommandError
from .program import (
    MODELS,
    add_granary_option,
    add_zoo_options,
    exit_with,
    fill_zoo,
    find_granary,
    positive,
)
from .table import markdown


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", default=MODELS, metavar="MODEL", help=f"default: {' '.join(MODELS)}")
    add_granary_option(parser)
    add_zoo_options(parser)
    add("--rounds", type=positive, default=5, help="each figure is their median; default: 5")
    add("--repeat", type=positive, default=10, help="inferences in each round; default: 10")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    work: Path = arguments.work
    zoo: Path = arguments.zoo or work / "zoo"
    work.mkdir(parents=True, exist_ok=True)

    fill_zoo(zoo, arguments.models)
    granary = find_granary(arguments.granary, work)

    all_correct = True
    for name in arguments.models:
        print(f"## {name}\n", flush=True)
        try:
            with TemporaryDirectory(dir=work) as scratch:
                benchmark = Benchmark(granary, zoo / name, Path(scratch))
                figures = benchmark.measure(arguments.rounds, arguments.repeat)
            print(f"{markdown(figures)}\n", flush=True)
            all_correct &= figures.is_correct()
        except CommandError as error:
            print("**FAILED**\n", flush=True)
            print(f"error: {name}: {error}", file=sys.stderr)
            all_correct = False
    return 0 if all_correct else 1


if __name__ == "__main__":
    exit_with(main)
