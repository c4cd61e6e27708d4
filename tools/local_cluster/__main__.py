"""Starts or stops a BuildGrid cluster with Granary's workers, on this machine."""

import argparse
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from local_cluster.cluster import Cluster
from local_cluster.processes import ClusterError

SOURCE = Path(__file__).parents[2]
MAX_JOBS = 256


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/cluster", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    up = commands.add_parser("up", help="start a cluster, and print its URL")
    up.add_argument("folder", type=Path, metavar="DIR", help="gets the state and the logs")
    up.add_argument("--workers", type=int, default=2, metavar="N", help="by default, 2")
    up.add_argument("--jobs", type=int, default=1, metavar="N", help="of each; by default, 1")
    up.add_argument("--granary", metavar="PROGRAM", help="by default, built from this checkout")
    down = commands.add_parser("down", help="end what `up` started")
    down.add_argument("folder", type=Path, metavar="DIR")
    arguments = parser.parse_args()
    if arguments.command == "up" and not (
        arguments.jobs > 0 and 0 <= arguments.workers * arguments.jobs <= MAX_JOBS
    ):
        parser.error(f"each worker needs a job, and all together may have {MAX_JOBS}")
    return arguments


def find_granary(named: str | None) -> str:
    if named is None:
        build = ["tools/bazel", "build", "//tools:tree"]
        if subprocess.run(build, cwd=SOURCE, stdout=sys.stderr, check=False).returncode != 0:
            raise ClusterError("cannot build granary")
        return str(SOURCE / "bazel-bin/tools/bin/granary")
    if program := shutil.which(named):
        return program
    raise ClusterError(f"{named} is no program")


def main() -> None:
    arguments = parse_arguments()
    # Turn SIGTERM into an exception, so that a half-started cluster is stopped again.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    cluster = Cluster(arguments.folder)
    try:
        if arguments.command == "down":
            cluster.down()
        else:
            worker = [find_granary(arguments.granary), "worker", "--jobs", str(arguments.jobs)]
            cluster.up(arguments.workers, worker)
            print(cluster.url)
    except (ClusterError, OSError) as error:
        sys.exit(f"error: {error}")


main()
