"""PostgreSQL, BuildGrid and workers on this machine, with all their state in one folder."""

import contextlib
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from local_cluster.processes import ClusterError, Processes

PROGRAMS = Path(sys.prefix) / "bin"
BUILDGRID = [sys.executable, "-I", str(PROGRAMS / "bgd")]
NOBODY = 65534


def free_address() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def write_secret(path: Path, text: str) -> None:
    path.touch(mode=0o600)
    path.write_text(text)


def run(what: str, command: Sequence[str | Path], variables: dict[str, str] | None = None) -> None:
    environment = {**os.environ, **(variables or {})}
    ended = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if ended.returncode != 0:
        raise ClusterError(f"cannot {what}:\n{ended.stderr.strip()}")


def as_database_user() -> list[str]:
    """Returns the words to put before a PostgreSQL command, which refuses to run as root.

    The other user must still reach the packages and the state, which are often in root's home.
    """
    if os.geteuid() != 0:
        return []
    in_namespace = ["unshare", f"--map-user={NOBODY}", f"--map-group={NOBODY}"]
    # Containers that forbid user namespaces commonly allow this instead.
    with_capability = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    with_capability += ["--securebits=+no_setuid_fixup"]
    with_capability += ["--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
    for launcher in (in_namespace, with_capability):
        if shutil.which(launcher[0]):
            tried = subprocess.run([*launcher, "true"], capture_output=True, check=False)
            if tried.returncode == 0:
                return launcher
    raise ClusterError("PostgreSQL needs a user other than root: run this as one")


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.processes = Processes(self.folder / "processes")
        self._variables = self.folder / "buildgrid.json"
        self._private = self.folder / "private"  # A link to the folder of BuildGrid's socket.

    @property
    def url(self) -> str:
        return f"unix:{self._private.resolve() / 'socket'}"

    def up(self, workers: int, worker_command: Sequence[str | Path]) -> None:
        """Starts everything, or nothing if it fails. Each worker also gets `--server URL`."""
        self._claim_folder()
        try:
            # Whoever reaches BuildGrid can write results, so no other user may. The cluster's own
            # folder may have too long a path for a socket.
            self._private.symlink_to(tempfile.mkdtemp(prefix="granary-cluster-"))
            variables = {
                "BUILDGRID_DATABASE": self._start_database(),
                "BUILDGRID_ADDRESS": self.url,
                "BUILDGRID_STORAGE": str(self.folder / "storage"),
            }
            write_secret(self._variables, json.dumps(variables))
            self.start_buildgrid()
            names = [f"worker-{index}" for index in range(workers)]
            self.start_workers(names, [*worker_command, "--server", self.url])
        except BaseException:
            self.down()
            raise

    def down(self) -> None:
        if not self.processes.folder.is_dir():
            raise ClusterError(f"{self.folder} holds no cluster")
        # The workers stop first, so that they can still report their last tasks.
        self.processes.stop([n for n in self.processes.running() if n.startswith("worker")])
        self.processes.stop(["buildgrid"])
        self.processes.stop(["postgres"], signal.SIGINT)
        self._remove_socket()

    def start_workers(self, names: Sequence[str], command: Sequence[str | Path]) -> None:
        """Waits until they have joined. Each name must start with `worker`, for `down` to see."""
        for name in names:
            self.processes.start(name, command)
        for name in names:
            self.processes.await_line(name, "Joined")

    def start_buildgrid(self) -> None:
        ready = self.folder / "buildgrid.ready"
        ready.unlink(missing_ok=True)
        settings = Path(__file__).with_name("buildgrid.yml")
        self.processes.start(
            "buildgrid",
            [*BUILDGRID, "server", "start", "-v", "--pid-file", ready, settings],
            json.loads(self._variables.read_text()),
        )
        self.processes.await_start("buildgrid", ready.exists)

    def _claim_folder(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        marker = self.folder / "granary-cluster"
        if not marker.exists() and any(self.folder.iterdir()):
            raise ClusterError(f"{self.folder} is neither empty nor a cluster's folder")
        if self.processes.running():
            raise ClusterError(f"the cluster in {self.folder} is already up")
        marker.touch()
        # BuildGrid keeps its results in memory, so nothing here is of use to the next one.
        for name in ("postgres", "processes", "storage"):
            shutil.rmtree(self.folder / name, ignore_errors=True)
        self._remove_socket()
        self.processes.folder.mkdir()

    def _remove_socket(self) -> None:
        if not self._private.is_symlink():
            return
        (self._private / "socket").unlink(missing_ok=True)
        with contextlib.suppress(FileNotFoundError):
            self._private.readlink().rmdir()
        self._private.unlink()

    def _start_database(self) -> str:
        """Starts PostgreSQL with BuildGrid's tables, and returns its connection URL."""
        user, data = as_database_user(), self.folder / "postgres"
        # Other users of this machine can reach the port.
        password, password_file = secrets.token_hex(16), self.folder / "password"
        write_secret(password_file, password)
        create = [*user, str(PROGRAMS / "initdb"), f"--pgdata={data}", "--username=buildgrid"]
        create += ["--auth=scram-sha-256", f"--pwfile={password_file}"]
        run("create the database", [*create, "--no-sync", "--no-locale", "--encoding=UTF8"])

        address = free_address()
        host, port = address.split(":")
        serve = [*user, str(PROGRAMS / "postgres"), "-D", str(data), "-h", host, "-p", port]
        serve += ["--unix_socket_directories=", "--fsync=off"]
        self.processes.start("postgres", serve)
        self.processes.await_line("postgres", "ready to accept connections")

        # The password stays off the command line, which anyone can read.
        migrate = [*BUILDGRID, "migrate", "apply", f"postgresql://buildgrid@{address}/postgres"]
        run("create BuildGrid's tables", migrate, {"PGPASSWORD": password})
        return f"postgresql://buildgrid:{password}@{address}/postgres"
