"""ONNX Runtime's CPU provider, with all graph optimisations."""

from pathlib import Path
from typing import Any

import onnxruntime

from ..models.reference import open_session
from . import Inference, Job


def load(job: Job, inputs: list[Any], threads: int) -> Inference:
    session = open_session(job.model, threads)
    feed = dict(zip((value.name for value in session.get_inputs()), inputs, strict=True))
    return lambda: session.run(None, feed)


def libraries() -> list[Path]:
    return list(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))
