"""Background programs that outlive their parent, each with a log and a record of its id."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

START_SECONDS = 120
STOP_SECONDS = 60
POLL_SECONDS = 0.02


class ClusterError(Exception):
    """A failure that is shown to the user as one message, without a traceback."""


def identity(pid: int) -> str | None:
    """Returns a text that identifies a live process even if its id is reused, or else None."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    state, start_time = fields[0], fields[19]
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return None if state == "Z" else f"{pid} {start_time} {boot}"


class Processes:
    """Manages named processes, each with NAME.pid and NAME.log in one folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def start(
        self, name: str, command: Sequence[str | Path], variables: Mapping[str, str] | None = None
    ) -> None:
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, **(variables or {})},
                start_new_session=True,
            )
        (self.folder / f"{name}.pid").write_text(identity(process.pid) or "")

    def pid(self, name: str) -> int | None:
        """Returns the id only while the process that was started under this name still runs."""
        path = self.folder / f"{name}.pid"
        record = path.read_text() if path.exists() else ""
        number = record.partition(" ")[0]
        return int(number) if number.isdecimal() and identity(int(number)) == record else None

    def running(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.pid") if self.pid(path.stem))

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def await_start(self, name: str, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            if not self.pid(name) or time.monotonic() > deadline:
                log_tail = "\n".join(self.log(name).splitlines()[-10:])
                raise ClusterError(f"{name} did not start:\n{log_tail}")
            time.sleep(POLL_SECONDS)

    def await_line(self, name: str, text: str) -> None:
        self.await_start(name, lambda: text in self.log(name))

    def send(self, name: str, number: signal.Signals) -> None:
        if pid := self.pid(name):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def stop(self, names: Sequence[str], request: signal.Signals = signal.SIGTERM) -> None:
        """Asks them all to end, and kills those that have not after a while."""
        for number in (request, signal.SIGKILL):
            for name in names:
                self.send(name, number)
            deadline = time.monotonic() + STOP_SECONDS
            while any(map(self.pid, names)) and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
        if left := [name for name in names if self.pid(name)]:
            raise ClusterError(f"cannot end {', '.join(left)}")
