"""Runs one engine on one model, in a process of its own. Each answer is a line of JSON.

Usage: python -m benchmarks.engines.worker ENGINE JOB [THREADS]

JOB is a pickled `Job`, in hexadecimal. Without a thread count it compiles. With one it loads the
model, runs it on the job's data set, and then times a burst of inferences for each line that it
reads, which gives the burst's minimum length in ms.
"""

import ctypes
import json
import os
import pickle
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TextIO

from ..models.data_set import as_tensor, read_tensors, relative_error, write_tensors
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
    end = time.perf_counter() + min_ms / 1000
    times = [time_ms(infer)]
    while time.perf_counter() < end:
        times.append(time_ms(infer))
    return statistics.median(times)


def serve(engine: Engine, job: Job, threads: int) -> Iterator[dict[str, float]]:
    data_set = job.case / f"test_data_set_{job.data_set}"
    # OpenVINO would copy a read-only array in every call.
    inputs = [array.copy() for array in read_tensors(data_set, "input")]
    ctypes.CDLL(None).malloc_trim(0)  # Otherwise an engine could reuse freed memory unseen.
    Path("/proc/self/clear_refs").write_text("5")  # This resets the peak resident set.
    resident_mb = memory_mb("VmRSS")
    start = time.perf_counter()
    infer = engine.load(job, inputs, threads)
    outputs = infer()
    first_ms = (time.perf_counter() - start) * 1000
    peak_mb = memory_mb("VmHWM") - resident_mb
    outputs = list(map(as_tensor, outputs))
    if job.results:
        write_tensors(job.results, "output", {f"y{i}": array for i, array in enumerate(outputs)})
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


def claim_standard_output() -> TextIO:
    """Some engines print as they work, so the answers get standard output to themselves."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return answers


def main(engine_name: str, pickled_job: str, *threads: str) -> None:
    answers = claim_standard_output()
    engine = engine_named(engine_name)
    job: Job = pickle.loads(bytes.fromhex(pickled_job))
    if not threads:
        print(json.dumps({"compile_ms": time_ms(engine.prepare(job))}), file=answers, flush=True)
        return
    for answer in serve(engine, job, int(threads[0])):
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
