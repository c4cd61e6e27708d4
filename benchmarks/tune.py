"""Tunes each model, and compares its latency with and without the records. A model that the work
folder has tuned for as many seconds and threads is only measured: remove its folder under `tuned`
to tune it again. The exit status is 1 if Granary fails on any model or gives wrong outputs.

The gain is smaller than the machine's noise, and two processes of one build differ in speed for as
long as they live. So each sample is a *sitting*: both sides are compiled again, and take turns in
new processes. The confidence interval comes from how much the sittings differ.
"""

import argparse
import json
import math
import os
import re
import shutil
import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

from .engines import Job, granary
from .engines.client import EngineProcess, check_outputs, engine_process
from .harness.command import add_granary_options, exit_with, find_granary, positive
from .harness.markdown import Row, number, print_table
from .harness.process import Command, CommandError, python_module, run
from .models.catalog import MEASURED_MODELS, add_model_arguments, fill_zoo, fixed_shape_copy

PEER = "meta_schedule"
TITLES = {"granary": "Granary", PEER: "TVM's MetaSchedule"}
MIN_SITTINGS = 6
SITTING_SECONDS = 1
MIN_ROUNDS = 3
ROUND_BURST_MS = 40


@dataclass(frozen=True)
class Estimate:
    """A median, and the ends of its 95% confidence interval."""

    median: float
    low: float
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
    return Estimate(median(ordered), ordered[outside], ordered[-1 - outside])


@dataclass(frozen=True)
class Tuning:
    seconds: float
    summary: str  # The tuner's last line of output.

    def count(self, noun: str) -> str:
        """Returns the number before this word in the summary. A tuner that was cut off has none."""
        found = re.search(rf"(\d+) {noun}\b", self.summary)
        return f"{int(found[1]):,}" if found else ""


@dataclass
class Result:
    """The measurements of one model. Each list has an entry for each sitting."""

    untuned_ms: list[float] = field(default_factory=list)
    tuned_ms: list[float] = field(default_factory=list)
    ratios: list[float] = field(default_factory=list)
    over_earlier: list[float] = field(default_factory=list)
    peer_ms: list[float] = field(default_factory=list)
    tunings: dict[str, Tuning] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def over_peer(self) -> Estimate:
        return estimate(a / b for a, b in zip(self.tuned_ms, self.peer_ms, strict=True))


def tuned_over(side: str, rounds: list[dict[str, float]]) -> float:
    return median(each["tuned"] / each[side] for each in rounds)


class Comparison:
    def __init__(self, case: Path, model: Path, options: argparse.Namespace, scratch: Path) -> None:
        self.case, self.model, self.options, self.scratch = case, model, options, scratch
        self.result = Result()

    def tuning_flags(self) -> list[str]:
        return []

    def check(self, job: Job, first_answer: dict[str, float]) -> None:
        """Raises CommandError if a build's outputs are wrong."""
        check_outputs(job.case, first_answer)

    def measure(self) -> Result:
        try:
            records = None if self.options.control else self._tune("granary")
            with ExitStack() as stack:
                self._sittings(records, self._start_peer(stack) if self.options.peer else None)
        except CommandError as error:
            return Result(tunings=self.result.tunings, failures={"granary": str(error)})
        return self.result

    def _tune(self, engine: str) -> Path:
        """Returns the path of the engine's records, and tunes first unless an earlier run did."""
        seconds, threads = self.options.seconds, self.options.threads
        folder: Path = self.options.work / "tuned" / self.case.parent.name / self.case.name
        folder /= f"{engine}_{seconds}s_{threads}t"
        records, finished = folder / "records", folder / "finished.json"
        if not finished.exists():
            print(f"tuning {self.case.name} with {TITLES[engine]}", file=sys.stderr)
            # What an interrupted run left would add to the time allowed.
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            command: Command
            if engine == PEER:
                command = python_module(f"benchmarks.engines.{PEER}", self.model, records)
                command += [str(seconds), str(threads)]
            else:
                command = [os.environ["GRANARY"], "tune", self.model, "--records", records]
                command += [f"--seconds={seconds}", f"--threads={threads}"]
                command += ["--cache", self.scratch / "cache", *self.tuning_flags()]
            tuner = run(command)
            summary = tuner.output.strip().rpartition("\n")[2]
            finished.write_text(json.dumps(asdict(Tuning(tuner.wall_ms / 1000, summary))))
        self.result.tunings[engine] = Tuning(**json.loads(finished.read_text()))
        return records

    def _empty_job(self, name: str, records: Path | None) -> Job:
        output = self.scratch / name
        shutil.rmtree(output, ignore_errors=True)
        output.mkdir()
        folders = output, self.scratch / "cache"
        results = self.scratch / f"{name}.results"
        return Job(self.case, "none", self.model, *folders, records, results=results)

    def _start_peer(self, stack: ExitStack) -> EngineProcess | None:
        """One process serves every sitting: it starts slowly, and the gap dwarfs the noise."""
        try:
            job = self._empty_job(PEER, self._tune(PEER))
            with engine_process(PEER, job) as compiler:
                compiler.answer()
            process = stack.enter_context(engine_process(PEER, job, str(self.options.threads)))
            check_outputs(self.case, process.answer())
        except CommandError as error:
            self.result.failures[PEER] = str(error)
            return None
        return process

    def _sitting(self, jobs: dict[str, Job]) -> list[dict[str, float]]:
        """Returns each build's latency in each round."""
        with ExitStack() as stack:
            processes = {
                name: stack.enter_context(engine_process("granary", job, str(self.options.threads)))
                for name, job in jobs.items()
            }
            for name, process in processes.items():
                self.check(jobs[name], process.answer())
            rounds: list[dict[str, float]] = []
            end = time.monotonic() + SITTING_SECONDS
            while time.monotonic() < end or len(rounds) < MIN_ROUNDS:
                rounds.append(
                    {name: process.burst_ms(ROUND_BURST_MS) for name, process in processes.items()}
                )
            return rounds

    def _sittings(self, records: Path | None, peer: EngineProcess | None) -> None:
        sides = [("untuned", None), ("tuned", records)]
        sides += [("earlier", None)] if self.options.earlier else []
        for _ in range(self.options.sittings):
            # Write new files too: the weights are mapped, and their physical pages affect speed.
            jobs = {name: self._empty_job(name, given) for name, given in sides}
            for name, job in jobs.items():
                granary.prepare(job, self.options.earlier if name == "earlier" else None)()
            run(["sync"])
            rounds = self._sitting(jobs)
            self.result.untuned_ms.append(median(each["untuned"] for each in rounds))
            self.result.tuned_ms.append(median(each["tuned"] for each in rounds))
            self.result.ratios.append(tuned_over("untuned", rounds))
            if self.options.earlier:
                self.result.over_earlier.append(tuned_over("earlier", rounds))
            if peer:
                self.result.peer_ms.append(peer.burst_ms())
            sides.reverse()


def model_row(name: str, result: Result) -> Row:
    row = [f"`{name}`"]
    if result.ratios:
        # Two medians could fall on different sides of a change in the machine's speed.
        row += [number(geometric_mean(each)) for each in (result.untuned_ms, result.tuned_ms)]
        row.append(str(estimate(result.ratios)))
        if tuning := result.tunings.get("granary"):
            improved = tuning.count("improved")
            row += [improved and f"{improved} of {tuning.count('kernels')}", number(tuning.seconds)]
    return row


def mean_of(ratios: Iterable[list[float]]) -> str:
    """The first sitting of every model makes one sample of the mean, and so on."""
    samples = list(map(geometric_mean, zip(*filter(None, ratios), strict=True)))
    return str(estimate(samples)) if samples else ""


def mean_row(results: Iterable[Result]) -> Row:
    return ["Geometric mean", "", "", mean_of(result.ratios for result in results)]


def tuner_row(result: Result, engine: str) -> Row:
    tuning = result.tunings.get(engine)  # With --control, Granary has none.
    row = [
        TITLES[engine],
        *([number(tuning.seconds), tuning.count("trials")] if tuning else ["", ""]),
    ]
    if engine == PEER:
        return [*row, number(geometric_mean(result.peer_ms)), str(result.over_peer())]
    return [*row, number(geometric_mean(result.tuned_ms))]


def print_results(results: dict[str, Result]) -> None:
    header = ["Model", "Untuned, ms", "Tuned, ms", "Tuned over untuned (95%)"]
    header += ["Kernels improved", "Seconds used"]
    print_table(header, [*map(model_row, results, results.values()), mean_row(results.values())])

    header = ["Tuner", "Seconds", "Trials", "Latency, ms", "Granary over it (95%)"]
    for name, result in results.items():
        if result.peer_ms:
            rows = [tuner_row(result, engine) for engine in TITLES]
            print_table(header, rows, title=f"Beside MetaSchedule: `{name}`")

    if failures := [
        [TITLES[engine], f"`{name}`", why.splitlines()[-1]]
        for name, result in results.items()
        for engine, why in result.failures.items()
    ]:
        print_table(["Tuner", "Model", "Why"], failures, title="Failures", text_columns=3)


def count_of_sittings(text: str) -> int:
    if (count := int(text)) < MIN_SITTINGS:
        raise argparse.ArgumentTypeError(f"an interval needs at least {MIN_SITTINGS} sittings")
    return count


def add_tuning_options(parser: argparse.ArgumentParser) -> None:
    add_granary_options(parser)
    add = parser.add_argument
    add("--seconds", type=positive, default=300, help="of tuning, for each model; default: 300")
    add("--threads", type=positive, default=2, help="default: 2")
    text = "each compiles again and takes turns for a second; more narrow the interval; default: 12"
    add("--sittings", type=count_of_sittings, default=12, help=text)
    add("--control", action="store_true", help="give neither side records, to see the noise")
    parser.set_defaults(peer=None, earlier=None)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/run tune", description=__doc__)
    add_tuning_options(parser)
    add_model_arguments(parser, MEASURED_MODELS)
    parser.add_argument("--peer", choices=[PEER], help="also tune with TVM, for as long")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    zoo = fill_zoo(arguments, arguments.models)
    os.environ["GRANARY"] = str(find_granary(arguments))

    results: dict[str, Result] = {}
    for name in arguments.models:
        with TemporaryDirectory(dir=arguments.work) as scratch:
            model = fixed_shape_copy(zoo / name, "none", Path(scratch))
            results[name] = Comparison(zoo / name, model, arguments, Path(scratch)).measure()
        print("measured", *model_row(name, results[name]), sep="  ", file=sys.stderr)
    print_results(results)
    return 1 if any("granary" in result.failures for result in results.values()) else 0


if __name__ == "__main__":
    exit_with(main)
