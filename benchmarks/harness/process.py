"""Runs a command in a process of its own, and measures its time and memory.

On Linux a child's peak memory starts from its parent's, so a benchmark that reads `peak_bytes` must
import only the standard library. It can run what needs NumPy or ONNX through `python_module`.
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
    """A command failed or gave a wrong result. The message says which, and why."""


@dataclass(frozen=True)
class Finished:
    output: str
    wall_ms: float
    peak_bytes: int  # The largest resident set of the process, or of any one of its children.

    def figure(self, name: str) -> float:
        """Returns the number on the last line of output, which must read NAME=NUMBER."""
        return float(self.output.splitlines()[-1].removeprefix(f"{name}="))


def python_module(module: str, *arguments: str | Path) -> Command:
    """Returns the command that runs a module with the same Python and packages as this process."""
    return [sys.executable, "-P", "-m", module, *arguments]


def run(command: Command) -> Finished:
    """Waits for the command, and raises CommandError with its standard error if it fails."""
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
def running_server(command: Command) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """Yields a server and its URL, which must end its first line of output. Then stops it."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            words = server.stdout.readline().split()
            if not words:
                raise CommandError(f"{shlex.join(map(str, command))} did not start")
            yield server, words[-1]
        finally:
            server.send_signal(signal.SIGCONT)  # The caller may have suspended it.
            server.terminate()
