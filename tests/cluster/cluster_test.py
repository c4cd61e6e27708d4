"""The real programs on one real cluster, which tools/cluster starts."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path

from grpc import StatusCode
from local_cluster.cluster import Cluster
from raw_client import TASK_COMMAND, RawClient, digest_of

from benchmarks.models.synthetic import write_new_model

GRANARY = Path("tools/bin/granary").resolve()
TASK_PROGRAM = Path("tools/libexec/granary/granary-task").resolve()
SCRATCH = Path(os.environ["TEST_TMPDIR"])
CLUSTER = Cluster(SCRATCH / "cluster")
PROCESSES = CLUSTER.processes


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=False)


def new_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=SCRATCH))


def files_under(folder: Path) -> dict[Path, bytes]:
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def wait_until(condition: Callable[[], bool]) -> None:
    while not condition():
        time.sleep(0.1)


def children_of(parent: int | None) -> list[int]:
    children = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(path.read_text().rpartition(")")[2].split()[1]) == parent:
                children.append(int(path.parent.name))
    return children


def setUpModule() -> None:
    os.environ["XDG_CONFIG_HOME"] = str(SCRATCH)
    up = run("tools/cluster", "up", CLUSTER.folder, "--jobs", "2", "--granary", GRANARY)
    assert up.returncode == 0, up.stderr
    unittest.addModuleCleanup(CLUSTER.down)
    assert up.stdout == f"{CLUSTER.url}\n"


def tearDownModule() -> None:
    assert PROCESSES.running() == ["buildgrid", "postgres", "worker-0", "worker-1"]
    private = Path(CLUSTER.url.removeprefix("unix:")).parent
    assert run("tools/cluster", "down", CLUSTER.folder).returncode == 0
    assert PROCESSES.running() == []
    assert not private.exists()


class Build:
    """A compilation on the cluster, with an empty store, that is under way."""

    def __init__(self, pool: str | None = None, model: Path | None = None) -> None:
        """The tests that name a pool count its actions, so there each task travels alone."""
        self.folder = new_folder()
        self.model = model or write_new_model(self.folder, kernels=3)
        flags = ["--jobs=0", f"--remote-executor={CLUSTER.url}", f"--cache={self.folder}/store"]
        flags += [f"--remote-platform=pool={pool}", "--no-remote-upload"] if pool else []
        flags += [f"--output={self.folder}/remote", f"--report={self.folder}/report.json"]
        self.process = subprocess.Popen(
            [GRANARY, "compile", self.model, *flags],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self) -> dict[str, int]:
        """Checks the bytes against a local build's, and returns the report's counts."""
        _, errors = self.process.communicate()
        assert (self.process.returncode, errors) == (0, ""), errors
        local = run(GRANARY, "compile", self.model, "-o", self.folder / "local", "--no-cache")
        assert local.returncode == 0, local.stderr
        assert files_under(self.folder / "remote") == files_under(self.folder / "local")
        return dict(json.loads((self.folder / "report.json").read_text())["kernels"])


class ClusterTest(unittest.TestCase):
    def setUp(self) -> None:
        self.client = RawClient(CLUSTER.url)
        self.addCleanup(self.client.channel.close)

    def start_worker(self, name: str, pool: str, program: Path = GRANARY) -> None:
        flags = ["--jobs=1", f"--server={CLUSTER.url}", f"--remote-platform=pool={pool}"]
        CLUSTER.start_workers([name], [program, "worker", *flags])
        self.addCleanup(PROCESSES.stop, [name])

    def start_stuck_worker(self, name: str, pool: str) -> int:
        """Its next task will not end until the process that is returned gets SIGCONT."""
        self.start_worker(name, pool)
        Build(pool).finish()
        (warm_process,) = children_of(PROCESSES.pid(name))
        os.kill(warm_process, signal.SIGSTOP)
        return warm_process

    def test_output_is_a_local_builds_and_a_second_client_compiles_nothing(self) -> None:
        model = Path("examples/tiny_cnn/model.onnxtxt")
        first = Build(model=model).finish()
        self.assertGreater(first["unique"], 1)
        self.assertEqual(first["compiled_remotely"], first["unique"])
        self.assertEqual(Build(model=model).finish()["remote_hits"], first["unique"])

    def test_a_killed_a_suspended_and_a_slow_worker_end_in_the_same_bytes(self) -> None:
        # In one test, because each has to wait for as long as a session lasts.
        slow_task = self.start_stuck_worker("worker-slow", "slow")
        self.start_stuck_worker("worker-killed", "lost")
        self.start_worker("worker-suspended", "lost")
        slow_build = Build("slow")
        wait_until(lambda: self.client.leased() == 1)
        PROCESSES.send("worker-suspended", signal.SIGSTOP)
        build = Build("lost")
        wait_until(lambda: self.client.leased() >= 2)
        PROCESSES.send("worker-killed", signal.SIGKILL)

        wait_until(lambda: self.client.leased() == 1)
        PROCESSES.send("worker-suspended", signal.SIGCONT)
        self.assertEqual(build.finish()["compiled_remotely"], 3)
        self.assertIn("trying again", PROCESSES.log("worker-suspended"))

        os.kill(slow_task, signal.SIGCONT)
        slow_build.finish()
        self.assertEqual(PROCESSES.log("worker-slow"), f"Joined {CLUSTER.url}\n")

    def test_a_drained_worker_finishes_its_task_and_takes_no_other(self) -> None:
        task = self.start_stuck_worker("worker-drained", "drain")
        build = Build("drain")
        wait_until(lambda: (self.client.leased(), self.client.queued()) == (1, 2))
        # To the whole group, as a service manager does.
        os.killpg(os.getpgid(task), signal.SIGTERM)
        wait_until(lambda: "Draining" in PROCESSES.log("worker-drained"))
        os.kill(task, signal.SIGCONT)
        wait_until(lambda: PROCESSES.pid("worker-drained") is None)
        self.assertEqual((self.client.leased(), self.client.queued()), (0, 2))
        self.assertEqual(PROCESSES.log("worker-drained"), f"Joined {CLUSTER.url}\nDraining\n")

        self.start_worker("worker-next", "drain")
        self.assertEqual(build.finish()["compiled_remotely"], 3)

    def start_measuring_worker(self, name: str) -> str:
        """Returns the name of its processor."""
        flags = ["--measure=cpu", "--jobs=1", f"--server={CLUSTER.url}"]
        CLUSTER.start_workers([name], [GRANARY, "worker", *flags])
        self.addCleanup(PROCESSES.stop, [name])
        return PROCESSES.log(name).split("'")[1]

    def test_workers_measure_for_a_tuner_and_one_may_die(self) -> None:
        processor = self.start_measuring_worker("worker-doomed")
        folder = new_folder()
        log, model = folder / "log", write_new_model(folder, kernels=3)
        command: list[str | Path] = [GRANARY, "tune", model, "--target=x86-64-v2"]
        command += [f"--processor={processor}"]
        command += [f"--remote-executor={CLUSTER.url}", "--no-cache", "--threads=1", "--trials=9"]
        with subprocess.Popen(
            [*command, f"--records={folder}/first", f"--log={log}"],
            stdout=subprocess.PIPE,
            text=True,
        ) as tuner:
            wait_until(lambda: log.exists() and log.stat().st_size > 0)
            PROCESSES.send("worker-doomed", signal.SIGKILL)
            self.start_measuring_worker("worker-spare")
            self.assertRegex(tuner.communicate()[0], "3 searched in 27 trials.* 3 published")
        second = run(*command, f"--records={folder}/second")
        self.assertIn("(3 by others), 0 searched", second.stdout)
        self.assertEqual((folder / "second").read_text(), (folder / "first").read_text())

    def test_workers_survive_a_restart_of_the_server(self) -> None:
        PROCESSES.stop(["buildgrid"], signal.SIGKILL)
        CLUSTER.start_buildgrid()
        self.assertEqual(Build().finish()["compiled_remotely"], 3)

    def test_a_worker_runs_no_program_but_the_one_it_started_with(self) -> None:
        tree = new_folder()
        worker, task = tree / "bin/granary", tree / "libexec/granary/granary-task"
        for original, copy in ((GRANARY, worker), (TASK_PROGRAM, task)):
            copy.parent.mkdir(parents=True)
            shutil.copy(original, copy)
        self.start_worker("worker-upgraded", "upgrade", worker)
        task.unlink()
        task.write_text("another build")
        Build("upgrade").finish()
        self.assert_fails(run(worker, "worker", "--server", CLUSTER.url), "of another build")

    def test_foreign_commands_and_programs_are_refused(self) -> None:
        trace = new_folder() / "trace"
        script = self.client.upload(f"#!/bin/sh\ntouch {trace} result\n".encode())
        ours, request = digest_of(TASK_PROGRAM.read_bytes()), self.client.upload(b"request")
        for arguments, program, cause in (
            (("touch", str(trace)), ours, "runs only the tasks of granary"),
            (TASK_COMMAND, script, f"the client has build {script.hash[:12]}"),
        ):
            status = self.client.execute(arguments, program, request).status
            self.assertEqual(status.code, StatusCode.INVALID_ARGUMENT.value[0])
            self.assertIn(cause, status.message)
        self.assertFalse(trace.exists())

    def test_a_damaged_input_is_reported_as_missing(self) -> None:
        request = self.client.upload(b"as it was sent")
        (stored,) = CLUSTER.folder.glob(f"storage/cas/objects/*/{request.hash[2:]}*")
        stored.write_bytes(b"as it was kept")
        ours = digest_of(TASK_PROGRAM.read_bytes())
        status = self.client.execute(TASK_COMMAND, ours, request).status
        self.assertEqual(status.code, StatusCode.FAILED_PRECONDITION.value[0])
        self.assertIn(f"blobs/{request.hash}".encode(), status.details[0].value)

    def test_a_failed_task_is_reported_and_not_cached(self) -> None:
        ours, request = digest_of(TASK_PROGRAM.read_bytes()), self.client.upload(b"nonsense")
        for _ in range(2):
            response = self.client.execute(TASK_COMMAND, ours, request)
            self.assertEqual((response.result.exit_code, response.cached_result), (1, False))
            self.assertTrue(response.result.stderr_raw)

    def test_a_worker_that_cannot_join_says_why(self) -> None:
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            url = f"grpc://127.0.0.1:{closed.getsockname()[1]}"
            self.assert_fails(run(GRANARY, "worker", "--server", url), "cannot be reached")
        flags = ["--server", CLUSTER.url, "--remote-instance", "misspelt"]
        self.assert_fails(run(GRANARY, "worker", *flags), "misspelt")

    def test_no_other_user_can_reach_the_cluster(self) -> None:
        address = Path(CLUSTER.url.removeprefix("unix:"))
        self.assertTrue(address.is_socket())
        self.assertEqual(address.parent.stat().st_mode & 0o777, 0o700)

    def test_up_and_down_leave_alone_what_is_not_theirs(self) -> None:
        self.assert_fails(
            run("tools/cluster", "up", CLUSTER.folder, "--granary", GRANARY), "already up"
        )
        other = new_folder()
        self.assert_fails(run("tools/cluster", "down", other), "holds no cluster")
        (other / "processes").mkdir()
        self.assert_fails(run("tools/cluster", "up", other, "--granary", GRANARY), "neither empty")
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
            # The record of an earlier process that had the same id.
            _, rest = (PROCESSES.folder / "postgres.pid").read_text().split(maxsplit=1)
            (other / "processes/postgres.pid").write_text(f"{stranger.pid} {rest}")
            self.assertEqual(run("tools/cluster", "down", other).returncode, 0)
            self.assertIsNone(stranger.poll())

    def assert_fails(self, ended: subprocess.CompletedProcess[str], cause: str) -> None:
        self.assertEqual((ended.returncode, ended.stderr.count("\n")), (1, 1), ended.stderr)
        self.assertIn(cause, ended.stderr)
