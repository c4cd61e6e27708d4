"""Measures `granary serve` on loopback: what distance and a hung server cost a build of ResNet-50,
and lookups under load beside buildbox-casd's. The exit status is 1 if a check fails.
"""

import argparse
import json
import signal
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

from .process import Command, run, started
from .program import add_granary_option, add_zoo_options, exit_with, fill_zoo, find_granary, prepare
from .slow_link import ROUND_TRIP_S, slow_link_to

SOURCE = Path(__file__).parents[2]
ROUNDS = 5
MOST_ROUND_TRIPS = 8
MOST_HUNG_SECONDS = 10
CLIENTS = 64
LOAD_SECONDS = 5


def measure_builds(granary: Path, model: Path, serve: Command, scratch: Path) -> bool:
    def build_ms(*flags: str | Path) -> float:
        with TemporaryDirectory(dir=scratch) as outputs:
            return run([granary, "compile", model, "-o", outputs, *flags]).wall_ms

    with started(serve) as (server, url):
        build_ms("--cache", scratch / "store", "--remote-cache", url, "--remote-required")
        far = f"--remote-cache={slow_link_to(url)}"
        pairs = [
            (
                build_ms("--jobs=0", "--cache", scratch / "store"),
                build_ms("--jobs=0", "--cache", scratch / f"empty{turn}", far),
            )
            for turn in range(ROUNDS)
        ]
        server.send_signal(signal.SIGSTOP)
        alone, hung = build_ms("--no-cache"), build_ms("--no-cache", "--remote-executor", url)

    local, remote = map(statistics.median, zip(*pairs, strict=True))
    trips, lost = (remote - local) / (ROUND_TRIP_S * 1000), (hung - alone) / 1000
    print(f"Local hit {local:.0f} ms, remote hit {remote:.0f} ms: {trips:.1f} round trips more.")
    print(f"Cold {alone:.0f} ms, with a hung server {hung:.0f} ms: {lost:.1f} s more.\n")
    return bool(trips <= MOST_ROUND_TRIPS and lost <= MOST_HUNG_SECONDS)


def measure_load(name: str, serve: Command) -> bool:
    load = SOURCE / "bazel-bin/remote/server/lookup_load"
    with started(serve) as (_, url):
        figures = json.loads(run([load, url, str(CLIENTS), str(LOAD_SECONDS)]).output)
    print("| {} | {per_second:,} | {p99_ms:.1f} ms | {errors} |".format(name, **figures))
    return not figures["errors"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench_serve", description=__doc__)
    add_granary_option(parser)
    add_zoo_options(parser)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    zoo: Path = arguments.zoo or arguments.work / "zoo"
    fill_zoo(zoo, ["resnet50"])
    granary = find_granary(arguments.granary, arguments.work)
    prepare(["env", "-C", SOURCE, "tools/bazel", "build", "//remote/server:lookup_load"])

    with TemporaryDirectory(dir=arguments.work) as folder:
        scratch = Path(folder)
        serve: Command = [granary, "serve", "--listen=127.0.0.1:0", "--cache", scratch / "served"]
        holds = measure_builds(granary, zoo / "resnet50/model.onnx", serve, scratch)
        print(f"| {CLIENTS} clients | Lookups a second | p99 | Errors |\n|---|--:|--:|--:|")
        holds &= measure_load("`granary serve`", serve)
        measure_load("buildbox-casd", [SOURCE / "tests/support/buildbox", scratch / "casd"])
    return 0 if holds else 1


if __name__ == "__main__":
    exit_with(main)
