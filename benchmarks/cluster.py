"""Times one batch on BuildGrid with many sleeping workers, and a like one with a single worker."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from local_cluster.cluster import Cluster
from small_models import write_new_model

LEAST_RATIO = 10
WORKERS = 16


def time_batch(granary: Path, cluster: Cluster, folder: Path, count: int) -> float:
    """Each model is new to the cluster, and takes two tasks: its kernel and its link."""
    models = folder / "models"
    models.mkdir(parents=True)
    for _ in range(count):
        write_new_model(models, kernels=1)
    flags = ["--jobs=0", "--no-cache", f"--remote-executor={cluster.url}"]
    flags += [f"--output={folder}/out", f"--report={folder}/report.json"]
    start = time.monotonic()
    subprocess.run([granary, "batch", models, *flags], stdout=subprocess.DEVNULL, check=True)
    seconds = time.monotonic() - start
    report = json.loads((folder / "report.json").read_text())
    assert report["kernels"]["compiled_remotely"] == count, report["kernels"]
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench_cluster", description=__doc__)
    parser.add_argument("--built", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--models", type=int, default=3 * WORKERS, help="in the batch")
    parser.add_argument("--task-ms", type=int, default=1500, help="how long each task takes")
    arguments = parser.parse_args()
    granary = arguments.built / "tools/bin/granary"

    with tempfile.TemporaryDirectory() as scratch:
        cluster = Cluster(Path(scratch) / "cluster")
        cluster.up(0, [])
        try:
            worker = [arguments.built / "tests/cluster/sleeping_worker", cluster.url]
            worker += [
                arguments.built / "tools/libexec/granary/granary-task",
                str(arguments.task_ms),
            ]
            names = [f"worker-{index}" for index in range(WORKERS)]
            cluster.start_workers(names[:1], worker)
            # So that neither time includes the one upload of the task program.
            time_batch(granary, cluster, Path(scratch) / "first", 1)
            one = time_batch(granary, cluster, Path(scratch) / "one", arguments.models)
            cluster.start_workers(names[1:], worker)
            many = time_batch(granary, cluster, Path(scratch) / "many", arguments.models)
        finally:
            cluster.down()

    print(f"{arguments.models} models, {2 * arguments.models} tasks of {arguments.task_ms} ms")
    print(f"1 worker: {one:.1f} s\n{WORKERS} workers: {many:.1f} s\nratio: {one / many:.1f}")
    if one / many < LEAST_RATIO:
        sys.exit(f"error: the ratio is below {LEAST_RATIO}")


main()
