"""Runs one engine on one model, in a process of its own. Each answer is a line of JSON.

Usage: python -m benchmarks.engines.worker ENGINE CASE CHANGE MODEL OUTPUT CACHE RECORDS [THREADS]

RECORDS may be empty. Without a thread count it compiles. With one it loads the model, runs it on
the case's first data set, and then times a burst of inferences for each line that it reads, which
gives the burst's minimum length in ms.
"""

import json
import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ..models.data_set import read_tensors, relative_error
from . import Engine, Inference, Job, engine_named

MEGABYTE = 1e6


def time_ms(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def memory_mb(field: str) -> float:
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / MEGABYTE


def burst_ms(infer: Inference, min_ms: float) -> float:
    times = [time_ms(infer)]
    while sum(times) < min_ms:
        times.append(time_ms(infer))
    return statistics.median(times)


def serve(engine: Engine, job: Job, threads: int) -> Iterator[dict[str, float]]:
    data_set = job.case / "test_data_set_0"
    inputs = read_tensors(data_set, "input")
    Path("/proc/self/clear_refs").write_text("5")  # This resets the peak resident set.
    resident_mb = memory_mb("VmRSS")
    start = time.perf_counter()
    infer = engine.load(job, inputs, threads)
    outputs = infer()
    first_ms = (time.perf_counter() - start) * 1000
    peak_mb = memory_mb("VmHWM") - resident_mb
    expected = read_tensors(data_set, "output")
    yield {
        "first_ms": first_ms,
        "peak_mb": peak_mb,
        "error": relative_error(outputs, expected),
        "euclidean_error": relative_error(outputs, expected, order=2),
        "runtime_mb": sum(path.stat().st_size for path in engine.libraries()) / MEGABYTE,
    }
    for line in sys.stdin:
        yield {"latency_ms": burst_ms(infer, float(line))}


def main(engine_name: str, case: str, change: str, *rest: str) -> None:
    # Some engines print as they work, so the answers get standard output to themselves.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    engine = engine_named(engine_name)
    model, output, cache, records, *threads = rest
    job = Job(
        Path(case),
        change,
        Path(model),
        Path(output),
        Path(cache),
        Path(records) if records else None,
    )
    if not threads:
        print(json.dumps({"compile_ms": time_ms(engine.prepare(job))}), file=answers, flush=True)
        return
    for answer in serve(engine, job, int(threads[0])):
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
