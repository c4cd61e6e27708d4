"""Times a batch on BuildGrid with 1 sleeping worker and with 16. The exit status is 1 unless the 16
are at least 10 times as fast.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from local_cluster.cluster import Cluster

from .harness.command import bazel_build, check_requirements, exit_with
from .harness.markdown import print_farm_table
from .harness.process import Command, CommandError, run
from .models.synthetic import write_new_model

MIN_SPEEDUP = 10
WORKERS = 16
DEFAULT_MODELS = 3 * WORKERS
DEFAULT_TASK_MS = 1500


def batch_seconds(granary: Path, cluster: Cluster, folder: Path, count: int) -> float:
    """Times a batch of models that are new to the cluster. Each has two tasks: kernel and link."""
    models = folder / "models"
    models.mkdir(parents=True)
    for _ in range(count):
        write_new_model(models, kernels=1)
    flags = ["--jobs=0", "--no-cache", f"--remote-executor={cluster.url}"]
    flags += [f"--output={folder}/out", f"--report={folder}/report.json"]
    finished = run([granary, "batch", models, *flags])
    kernels = json.loads((folder / "report.json").read_text())["kernels"]
    if kernels["compiled_remotely"] != count:
        raise CommandError(f"the cluster should have compiled {count} kernels: {kernels}")
    return finished.wall_ms / 1000


def measure(built: Path, models: int, task_ms: int) -> tuple[float, float]:
    """Returns the seconds that a batch takes with one worker, and with all of them."""
    granary = built / "tools/bin/granary"
    with TemporaryDirectory() as scratch:
        cluster = Cluster(Path(scratch, "cluster"))
        cluster.up(0, [])
        try:
            worker: Command = [built / "benchmarks/sleeping_worker", cluster.url]
            worker += [built / "tools/libexec/granary/granary-task", str(task_ms)]
            names = [f"worker-{index}" for index in range(WORKERS)]
            cluster.start_workers(names[:1], worker)
            # This uploads the task program, so that neither timed batch has to.
            batch_seconds(granary, cluster, Path(scratch, "first"), 1)
            one = batch_seconds(granary, cluster, Path(scratch, "one"), models)
            cluster.start_workers(names[1:], worker)
            return one, batch_seconds(granary, cluster, Path(scratch, "many"), models)
        finally:
            cluster.down()


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run cluster", description=__doc__)
    add = parser.add_argument
    add("--models", type=int, default=DEFAULT_MODELS, help="in the batch; default: %(default)s")
    add("--task-ms", type=int, default=DEFAULT_TASK_MS, help="for each task; default: %(default)s")
    arguments = parser.parse_args()
    models, task_ms = arguments.models, arguments.task_ms
    one, many = measure(
        bazel_build("//tools:tree", "//benchmarks:sleeping_worker"), models, task_ms
    )

    command = parser.prog
    command += f" --models {models}" if models != DEFAULT_MODELS else ""
    command += f" --task-ms {task_ms}" if task_ms != DEFAULT_TASK_MS else ""
    tasks = f"{2 * models:,} tasks of {task_ms / 1000:g} s"
    measures = f"{tasks} on BuildGrid, with 1 sleeping worker and with {WORKERS}"
    result = f"{one:.1f} s and {many:.1f} s: {one / many:.1f} times as fast"
    print_farm_table(command, [(measures, result)])
    text = f"{WORKERS} workers are at least {MIN_SPEEDUP} times as fast as one"
    return check_requirements({text: one / many >= MIN_SPEEDUP})


if __name__ == "__main__":
    exit_with(main)
