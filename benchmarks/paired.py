"""Compares two builds of a model whose latencies differ by less than the machine's noise.

Two processes of one build differ for as long as they live. So the sample is a sitting, with new
processes, and the interval comes from how much the sittings differ.
"""

import math
import statistics
import time
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass

from .engine_process import engine_process
from .engines import Job
from .measure import check_outputs

BURST_MS = 40
SITTING_SECONDS = 1
LEAST_ROUNDS = 3


@dataclass(frozen=True)
class Estimate:
    median: float
    low: float  # With `high`, a 95% interval.
    high: float

    def __str__(self) -> str:
        return f"{self.median:.3f} ({self.low:.3f} to {self.high:.3f})"


def estimate(samples: Iterable[float]) -> Estimate:
    """The interval is the sign test's, which needs six samples and assumes no distribution."""
    ordered = sorted(samples)
    count = len(ordered)

    def tail(most: int) -> float:
        return sum(math.comb(count, k) for k in range(most + 1)) * 0.5**count

    outside = max(k for k in range(count) if tail(k) <= 0.025)
    return Estimate(statistics.median(ordered), ordered[outside], ordered[-1 - outside])


def sit(jobs: dict[str, Job], threads: int) -> list[dict[str, float]]:
    """For each round, the latency of each of Granary's builds. Wrong outputs raise CommandError."""
    with ExitStack() as stack:
        processes = {
            name: stack.enter_context(engine_process("granary", job, str(threads)))
            for name, job in jobs.items()
        }
        for name, process in processes.items():
            check_outputs(jobs[name].case, process.answer())
        rounds: list[dict[str, float]] = []
        end = time.monotonic() + SITTING_SECONDS
        while time.monotonic() < end or len(rounds) < LEAST_ROUNDS:
            rounds.append({name: process.burst_ms(BURST_MS) for name, process in processes.items()})
        return rounds
