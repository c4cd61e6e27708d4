"""Granary, called through its Python package. The environment variable GRANARY names the program."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import granary

from ..harness.process import run
from . import Inference, Job


def prepare(job: Job, program: Path | None = None) -> Callable[[], object]:
    options: list[str | Path] = ["--name", "model", "-o", job.output, "--cache", job.cache]
    if job.records:
        options += ["--records", job.records]
    return lambda: run([program or os.environ["GRANARY"], "compile", job.model, *options])


def load(job: Job, inputs: list[Any], threads: int) -> Inference:
    model = granary.load(job.output, threads=threads, mmap=True)
    return lambda: list(model(*inputs))


def libraries() -> list[Path]:
    return []
