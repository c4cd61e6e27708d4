"""Times `granary report` on logs of 10,000 and of 100,000 invented builds. The exit status is 1 if
the larger takes more than 12 times as long.
"""

import argparse
import re
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

from .harness.command import bazel_build, check_requirements, exit_with
from .harness.process import Command, CommandError, run

FEW_BUILDS, MANY_BUILDS = 10_000, 100_000
MAX_SLOWDOWN = 12
ROUNDS = 3


def report_seconds(built: Path, builds: int) -> float:
    """Returns the median time to report on a new log of this many builds."""
    with TemporaryDirectory() as scratch:
        store, page = Path(scratch, "store"), Path(scratch, "page")
        run([built / "benchmarks/invent_log", store, str(builds)])
        command: Command = [built / "tools/bin/granary", "report", "--cache", store, "--html", page]
        reports = [run(command) for _ in range(ROUNDS)]
    if not all(re.search(rf"^Builds +{builds}$", each.output, re.MULTILINE) for each in reports):
        raise CommandError(f"the report does not count {builds} builds")
    return statistics.median(each.wall_ms for each in reports) / 1000


def main() -> int:
    argparse.ArgumentParser(prog="benchmarks/run report", description=__doc__).parse_args()
    built = bazel_build("//tools:tree", "//benchmarks:invent_log")
    few, many = report_seconds(built, FEW_BUILDS), report_seconds(built, MANY_BUILDS)
    print(
        f"{FEW_BUILDS:,} builds take {few:.1f} s to report, and {MANY_BUILDS:,} take {many:.1f} s."
    )
    text = f"ten times the builds take {many / few:.1f} times as long (at most {MAX_SLOWDOWN})"
    return check_requirements({text: many / few <= MAX_SLOWDOWN})


if __name__ == "__main__":
    exit_with(main)
