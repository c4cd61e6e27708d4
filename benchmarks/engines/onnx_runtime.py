"""ONNX Runtime's CPU provider, with all graph optimisations."""

from pathlib import Path
from typing import Any

import onnxruntime

from . import Inference, Job


def open_session(model: Path, threads: int = 0, *, optimises: bool = True) -> Any:
    """With no count of threads, it takes every core."""
    options = onnxruntime.SessionOptions()
    levels = onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = (
        levels.ORT_ENABLE_ALL if optimises else levels.ORT_DISABLE_ALL
    )
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def load(job: Job, inputs: list[Any], threads: int) -> Inference:
    session = open_session(job.model, threads)
    feed = dict(zip((value.name for value in session.get_inputs()), inputs, strict=True))
    return lambda: session.run(None, feed)


def libraries() -> list[Path]:
    return list(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))
