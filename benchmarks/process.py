"""Runs a command in a process of its own, and measures it.

On Linux a child's peak memory starts from its parent's, so whoever reads `peak_bytes` imports only
the standard library. Whatever needs NumPy, ONNX or a peer can be a script, run through `script`.
"""

import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

Command = list[str | Path]


class CommandError(Exception):
    """Holds the command and what it wrote to standard error."""


@dataclass(frozen=True)
class Finished:
    output: str
    wall_ms: float
    peak_bytes: int  # The largest resident set of the process, or of any one of its children.

    def figure(self, name: str) -> float:
        """The number on the last line of output, which reads NAME=NUMBER."""
        return float(self.output.splitlines()[-1].removeprefix(f"{name}="))


def script(module: str, *arguments: str | Path) -> Command:
    return [sys.executable, "-P", "-m", f"{__package__}.{module}", *arguments]


def run(command: Command) -> Finished:
    with TemporaryFile() as errors:
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as child:
            assert child.stdout
            output = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        wall_ms = (time.perf_counter() - start) * 1000
        if child.returncode != 0:
            errors.seek(0)
            raise CommandError(
                f"{shlex.join(map(str, command))} ended with status {child.returncode}\n"
                + errors.read().decode(errors="replace").strip()
            )
    return Finished(output, wall_ms, usage.ru_maxrss * 1024)


@contextmanager
def started(command: Command) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """A server whose first line ends in its URL."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            words = server.stdout.readline().split()
            if not words:
                raise CommandError(f"{shlex.join(map(str, command))} did not start")
            yield server, words[-1]
        finally:
            server.send_signal(signal.SIGCONT)
            server.terminate()
