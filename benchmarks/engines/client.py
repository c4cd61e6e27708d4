"""Starts an engine in a `worker` process, and reads its measurements."""

import json
import os
import pickle
import re
import select
import signal
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from ..harness.process import Command, CommandError, python_module
from ..models.catalog import QUANTISED_MODELS, QUANTISED_TOLERANCE, TOLERANCE
from . import Job

BURST_MS = 250
TIMEOUT_SECONDS = 600
MAX_REASON_LENGTH = 160
# This matches what follows a compiler's "error:", or the name of a package's own exception.
REASON = re.compile(r"^(?:.*[Ee]rror|[\w.]+\.[A-Z]\w+): (.+)", re.MULTILINE)


class EngineProcess:
    """A worker. It is suspended between answers, so its idle threads cannot slow other engines."""

    def __init__(self, child: subprocess.Popen[str], log: IO[bytes]) -> None:
        self.child, self.log = child, log

    def answer(self) -> dict[str, Any]:
        """Waits for the next measurements. Raises CommandError if the worker fails or hangs."""
        assert self.child.stdout
        if not select.select([self.child.stdout], [], [], TIMEOUT_SECONDS)[0]:
            raise CommandError(f"no result in {TIMEOUT_SECONDS} s")
        line = self.child.stdout.readline()
        if not line:
            raise CommandError(self._reason())
        self.child.send_signal(signal.SIGSTOP)
        figures: dict[str, Any] = json.loads(line)
        return figures

    def ask(self, request: object) -> dict[str, Any]:
        """Resumes the worker, and returns its answer to a line of JSON."""
        self.child.send_signal(signal.SIGCONT)
        print(json.dumps(request), file=self.child.stdin, flush=True)
        return self.answer()

    def burst_ms(self, min_ms: float = BURST_MS) -> float:
        """Runs the model repeatedly for at least this long, and returns the median latency."""
        return float(self.ask(min_ms)["latency_ms"])

    def _reason(self) -> str:
        self.log.seek(0)
        errors = re.findall(REASON, self.log.read().decode(errors="replace"))
        reason = errors[-1] if errors else f"it ended with status {self.child.wait()}"
        return reason[:MAX_REASON_LENGTH]


@contextmanager
def answering_process(command: Command) -> Iterator[EngineProcess]:
    """Starts a program that answers in lines of JSON, and kills it on exit."""
    pipe = subprocess.PIPE
    with (
        TemporaryFile() as log,
        subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=log, text=True, process_group=0
        ) as child,
    ):
        try:
            yield EngineProcess(child, log)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


def engine_process(engine: str, job: Job, *arguments: str) -> AbstractContextManager[EngineProcess]:
    """Starts a worker, and kills it on exit. With a thread count it runs, otherwise it compiles."""
    command = python_module("benchmarks.engines.worker", engine, pickle.dumps(job).hex())
    return answering_process([*command, *arguments])


def check_outputs(case: Path, first_answer: dict[str, float]) -> None:
    """Raises CommandError if the error in a worker's first answer exceeds the model's tolerance."""
    measure, limit = (
        ("euclidean_error", QUANTISED_TOLERANCE)
        if case.name in QUANTISED_MODELS
        else ("error", TOLERANCE)
    )
    if first_answer[measure] > limit:
        raise CommandError(f"its outputs are off by {first_answer[measure]:.1e}")
