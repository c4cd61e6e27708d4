"""Measures ONNX Runtime once, with all graph optimisations.

As a script, `load MODEL` prints load_ms=NUMBER for creating a session, and
`run MODEL DATA_SET THREADS REPEAT` prints median_ms=NUMBER for inference alone.
"""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnxruntime

from .data_set import read_tensors


def open_session(model: Path, threads: int = 0) -> Any:
    """With no count of threads, it takes every core, as `granary compile` does."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def time_ms(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    _result = action()  # Kept, so that freeing it is not timed.
    return (time.perf_counter() - start) * 1000


def median_latency_ms(model: Path, data_set: Path, threads: int, repeat: int) -> float:
    session = open_session(model, threads)
    names = [value.name for value in session.get_inputs()]
    inputs = dict(zip(names, read_tensors(data_set, "input"), strict=True))
    session.run(None, inputs)  # The first run allocates.
    return statistics.median(time_ms(lambda: session.run(None, inputs)) for _ in range(repeat))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["load", model]:
            print(f"load_ms={time_ms(lambda: open_session(Path(model)))}")
        case ["run", model, data_set, threads, repeat]:
            median = median_latency_ms(Path(model), Path(data_set), int(threads), int(repeat))
            print(f"median_ms={median}")
        case _:
            sys.exit(__doc__)
