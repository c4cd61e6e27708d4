"""Measures `granary serve` on loopback: what a slow link and a hung server cost a build of
ResNet-50, and lookups under load beside buildbox-casd's. The exit status is 1 if a check fails.
"""

import argparse
import json
import signal
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

from .harness.command import (
    ROOT,
    add_granary_options,
    bazel_build,
    check_requirements,
    exit_with,
    find_granary,
)
from .harness.markdown import print_farm_table
from .harness.process import Command, run, running_server
from .harness.slow_link import ROUND_TRIP_S, slow_link_to
from .models.catalog import add_zoo_option, fill_zoo

ROUNDS = 5
MAX_ROUND_TRIPS = 8
MAX_HUNG_SECONDS = 10
CLIENTS = 64
LOAD_SECONDS = 5


def measure_builds(
    granary: Path, model: Path, serve: Command, scratch: Path
) -> tuple[float, float]:
    """Returns the round trips that a remote hit adds, and the seconds that a hung server adds."""

    def build_ms(*flags: str | Path) -> float:
        with TemporaryDirectory(dir=scratch) as outputs:
            return run([granary, "compile", model, "-o", outputs, *flags]).wall_ms

    with running_server(serve) as (server, url):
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
    return (remote - local) / (ROUND_TRIP_S * 1000), (hung - alone) / 1000


def measure_load(load_program: Path, serve: Command) -> dict[str, float]:
    with running_server(serve) as (_, url):
        return dict(json.loads(run([load_program, url, str(CLIENTS), str(LOAD_SECONDS)]).output))


def describe_load(figures: dict[str, float]) -> str:
    rate, p99_ms, errors = figures["per_second"], figures["p99_ms"], figures["errors"]
    return f"{rate:,.0f} a second, p99 {p99_ms:.0f} ms, {errors or 'no'} errors"


def print_results(
    trips: float, hung_seconds: float, ours: dict[str, float], theirs: dict[str, float]
) -> None:
    link = f"a link with a {ROUND_TRIP_S * 1000:.0f} ms round trip"
    load = f"{CLIENTS} clients that look up for {LOAD_SECONDS} s, nine hits to a miss"
    rows = {
        f"A fully cached ResNet-50 through {link}, less a local hit": f"{trips:.1f} round trips",
        "A cold build with a server that is stopped, less one without": f"{hung_seconds:.1f} s",
        f"{load}: `granary serve`": describe_load(ours),
        "The same on buildbox-casd": describe_load(theirs),
    }
    print_farm_table("benchmarks/run serve", rows.items())


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run serve", description=__doc__)
    add_granary_options(parser)
    add_zoo_option(parser)
    arguments = parser.parse_args()
    model = fill_zoo(arguments, ["resnet50"]) / "resnet50/model.onnx"
    granary = find_granary(arguments)
    load_program = bazel_build("//remote/server:lookup_load") / "remote/server/lookup_load"

    with TemporaryDirectory(dir=arguments.work) as folder:
        scratch = Path(folder)
        serve: Command = [granary, "serve", "--listen=127.0.0.1:0", "--cache", scratch / "served"]
        trips, hung_seconds = measure_builds(granary, model, serve, scratch)
        ours = measure_load(load_program, serve)
        theirs = measure_load(load_program, [ROOT / "tests/support/buildbox", scratch / "casd"])
    print_results(trips, hung_seconds, ours, theirs)
    requirements = {
        f"a remote hit adds at most {MAX_ROUND_TRIPS} round trips": trips <= MAX_ROUND_TRIPS,
        f"a hung server adds at most {MAX_HUNG_SECONDS} s": hung_seconds <= MAX_HUNG_SECONDS,
        "no lookup fails under load": not ours["errors"],
    }
    return check_requirements(requirements)


if __name__ == "__main__":
    exit_with(main)
