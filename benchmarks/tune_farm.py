"""Times `granary tune` on BuildGrid with 1 measuring worker and with 16. One real worker first
measures every round, and the timed workers replay its answers at their real length. So one machine
can stand in for sixteen. The exit status is 1 unless the 16 are at least 12 times as fast.
"""

import argparse
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from .harness.buildgrid import new_grid
from .harness.client import NO_CONFIG, Client, new_client
from .harness.command import (
    add_granary_options,
    bazel_build,
    check_requirements,
    exit_with,
    find_granary,
    positive,
)
from .harness.markdown import print_farm_table
from .harness.process import Command, run
from .models.catalog import add_zoo_option
from .models.real_batch import model_file
from .models.synthetic import write_new_model

MIN_SPEEDUP = 12
WORKERS = 16
MODELS = ["resnet50", "resnet18", "mobilenet_v2"]


@dataclass(frozen=True)
class Run:
    seconds: float
    trials: int
    speedups: dict[str, str]  # What the records claim, by kernel.
    rounds: list[Path]  # Those that have been measured so far.


def tune(client: Client, flags: Command, workers: int) -> Run:
    program = bazel_build("//benchmarks:replaying_worker") / "benchmarks/replaying_worker"
    rounds, records = client.scratch / "rounds", client.scratch / "records"
    rounds.mkdir(exist_ok=True)
    records.unlink(missing_ok=True)
    worker: Command = [program, client.granary.parents[1] / "libexec/granary", rounds, str(workers)]
    first: Command = ["compile", write_new_model(client.scratch, kernels=1)]
    with new_grid(client, 1, worker, first) as grid:
        command: Command = [client.granary, "tune", *flags, "--records", records, NO_CONFIG]
        command += ["--no-cache", "--processor=replayed", f"--remote-executor={grid.cluster.url}"]
        tuner = run(command)
    print(f"{workers} in {tuner.wall_ms / 1000:.1f} s: {tuner.output}", end="", file=sys.stderr)
    trials = re.search(r"(\d+) trials", tuner.output)
    assert trials
    fields = map(str.split, records.read_text().splitlines()[1:])
    speedups = {kernel: speedup for kernel, _, speedup, *_ in fields}
    return Run(tuner.wall_ms / 1000, int(trials[1]), speedups, sorted(rounds.iterdir()))


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run tune_farm", description=__doc__)
    add_granary_options(parser)
    add_zoo_option(parser)
    text = "for each kernel; default: %(default)s"
    parser.add_argument("--trials", type=positive, default=96, help=text)
    arguments = parser.parse_args()
    flags: Command = [model_file(arguments, name) for name in MODELS]
    flags += ["--target=x86-64-v3", "--threads=1", "--seconds=36000"]
    flags += [f"--trials={arguments.trials}"]
    with new_client(find_granary(arguments), arguments.work) as client:
        real, one, many = (tune(client, flags, workers) for workers in (1, 1, WORKERS))

    speedup = one.seconds / many.seconds
    measures = f"{len(many.speedups)} kernels in {many.trials:,} trials, "
    measures += f"with 1 replaying worker and with {WORKERS}"
    result = f"{one.seconds:.1f} s and {many.seconds:.1f} s: {speedup:.1f} times as fast"
    print_farm_table(parser.prog, [(measures, result)])
    requirements = {
        f"{WORKERS} workers are at least {MIN_SPEEDUP} times as fast": speedup >= MIN_SPEEDUP,
        "the timed runs measured nothing": many.rounds == real.rounds,
        "every run records the same speedups": real.speedups == one.speedups == many.speedups,
        "they made as many trials as one, to 1%": abs(many.trials / one.trials - 1) <= 0.01,
    }
    return check_requirements(requirements)


if __name__ == "__main__":
    exit_with(main)
