"""The measuring side of `worker`."""

import json
import os
import re
import select
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryFile
from typing import IO

from .engines import Job
from .process import CommandError, script

PATIENCE_SECONDS = 600
MAX_REASON_LENGTH = 160
# What follows a compiler's "error:", or the name of a package's own exception.
REASON = re.compile(r"^(?:.*[Ee]rror|[\w.]+\.[A-Z]\w+): (.+)", re.MULTILINE)


class EngineProcess:
    """It is stopped between answers, so that no idle thread of its spins beside another engine."""

    def __init__(self, child: subprocess.Popen[str], log: IO[bytes]) -> None:
        self.child, self.log = child, log

    def answer(self) -> dict[str, float]:
        assert self.child.stdout
        if not select.select([self.child.stdout], [], [], PATIENCE_SECONDS)[0]:
            raise CommandError(f"no result in {PATIENCE_SECONDS} s")
        line = self.child.stdout.readline()
        if not line:
            raise CommandError(self._reason())
        self.child.send_signal(signal.SIGSTOP)
        figures: dict[str, float] = json.loads(line)
        return figures

    def burst_ms(self, least_ms: float) -> float:
        self.child.send_signal(signal.SIGCONT)
        print(least_ms, file=self.child.stdin, flush=True)
        return self.answer()["latency_ms"]

    def _reason(self) -> str:
        self.log.seek(0)
        errors = re.findall(REASON, self.log.read().decode(errors="replace"))
        reason = errors[-1] if errors else f"it ended with status {self.child.wait()}"
        return reason[:MAX_REASON_LENGTH]


@contextmanager
def engine_process(engine: str, job: Job, *arguments: str) -> Iterator[EngineProcess]:
    paths = job.model, job.output, job.cache, job.records or ""
    command = script("worker", engine, job.case, job.change, *paths)
    pipe = subprocess.PIPE
    with (
        TemporaryFile() as log,
        subprocess.Popen(
            [*command, *arguments], stdin=pipe, stdout=pipe, stderr=log, text=True, process_group=0
        ) as child,
    ):
        try:
            yield EngineProcess(child, log)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
