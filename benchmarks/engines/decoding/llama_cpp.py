"""llama.cpp, as its own llama-bench times it. That is built for this processor on first use."""

import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from ...harness.command import ROOT
from ...models.decoders import Workload
from ..client import answering_process


@cache
def llama_bench() -> Path:
    prefix = subprocess.check_output([ROOT / "tools/toolchain/prefix", "llama-cpp"], text=True)
    return Path(prefix.strip(), "bin/llama-bench")


@contextmanager
def timer(
    model: Path, workload: Workload, threads: int, flash_attention: bool, rounds: int
) -> Iterator[Callable[[], float]]:
    """Yields a function that times the workload once, in ms.

    llama-bench takes no requests, and a new process would fill its cache again. So it gets the same
    test many times over, and is suspended after each result.
    """
    # The spare tests replace any that are interrupted.
    tests = ",".join([str(workload.tokens)] * (2 * rounds + 2))
    prompts, steps = ("0", tests) if workload.past else (tests, "0")
    lengths = ["-p", prompts, "-n", steps, "-d", str(workload.past)]
    options = ["-t", str(threads), "-fa", str(int(flash_attention)), "-r", "1", "-o", "jsonl"]
    with answering_process([llama_bench(), "-m", model, *lengths, *options]) as process:
        # It must not run beside another engine before its first turn.
        process.child.send_signal(signal.SIGSTOP)

        def time_ms() -> float:
            while True:
                resumed_ns = time.monotonic_ns()
                process.child.send_signal(signal.SIGCONT)
                test_ns = int(process.answer()["avg_ns"])
                # A longer test had begun when the signal came, so it includes the suspension.
                if test_ns < time.monotonic_ns() - resumed_ns:
                    return test_ns / 1e6

        yield time_ms
