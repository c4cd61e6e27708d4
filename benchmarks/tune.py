"""Tunes each model, and compares its latency with and without the records. A model that the work
folder has tuned for as many seconds and threads is only measured: remove its folder under `tuned`
to tune it again. The exit status is 1 if Granary fails on any model or gives wrong outputs.
"""

import argparse
import json
import os
import shutil
import sys
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

from .engine_process import EngineProcess, engine_process
from .engines import Job, granary
from .measure import BURST_MS, check_outputs, fixed_copy
from .paired import Estimate, estimate, sit
from .process import Command, CommandError, run, script
from .program import add_measuring_options, exit_with, positive, set_up
from .table import number, row, table

PEER = "meta_schedule"
TITLES = {"granary": "Granary", PEER: "MetaSchedule"}
HEADER = ["Model", "Untuned, ms", "Tuned, ms", "Tuned over untuned (95%)"]
PEER_HEADER = ["MetaSchedule, ms", "Tuned over it (95%)"]
LEAST_SITTINGS = 6


@dataclass(frozen=True)
class Tuning:
    seconds: float
    summary: str


@dataclass
class Result:
    """The lists have a figure for each sitting."""

    untuned_ms: list[float] = field(default_factory=list)
    tuned_ms: list[float] = field(default_factory=list)
    ratios: list[float] = field(default_factory=list)
    peer_ms: list[float] = field(default_factory=list)
    tunings: dict[str, Tuning] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def over_peer(self) -> Estimate:
        return estimate(a / b for a, b in zip(self.tuned_ms, self.peer_ms, strict=True))


class Comparison:
    def __init__(self, case: Path, options: argparse.Namespace, scratch: Path) -> None:
        self.case, self.options, self.scratch = case, options, scratch
        self.model = fixed_copy(case, "none", scratch)
        self.result = Result()

    def measure(self) -> Result:
        try:
            records = None if self.options.control else self._tune("granary")
            with ExitStack() as stack:
                self._sittings(records, self._start_peer(stack) if self.options.peer else None)
        except CommandError as error:
            return Result(tunings=self.result.tunings, failures={"granary": str(error)})
        return self.result

    def _tune(self, engine: str) -> Path:
        seconds, threads = self.options.seconds, self.options.threads
        folder: Path = self.options.work / f"tuned/{self.case.name}/{engine}_{seconds}s_{threads}t"
        records, finished = folder / "records", folder / "finished.json"
        if not finished.exists():
            print(f"tuning {self.case.name} with {TITLES[engine]}", file=sys.stderr)
            # What an interrupted run left would add to the time allowed.
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            command: Command
            if engine == PEER:
                command = script(f"engines.{PEER}", self.model, records, str(seconds), str(threads))
            else:
                command = [os.environ["GRANARY"], "tune", self.model, "--records", records]
                command += [f"--seconds={seconds}", f"--threads={threads}"]
                command += ["--cache", self.scratch / "cache"]
            tuner = run(command)
            summary = tuner.output.strip().rpartition("\n")[2]
            finished.write_text(json.dumps(asdict(Tuning(tuner.wall_ms / 1000, summary))))
        self.result.tunings[engine] = Tuning(**json.loads(finished.read_text()))
        return records

    def _emptied(self, name: str, records: Path | None) -> Job:
        output = self.scratch / name
        shutil.rmtree(output, ignore_errors=True)
        output.mkdir()
        return Job(self.case, "none", self.model, output, self.scratch / "cache", records)

    def _start_peer(self, stack: ExitStack) -> EngineProcess | None:
        """One process serves every sitting: it starts slowly, and is not within a few percent."""
        try:
            job = self._emptied(PEER, self._tune(PEER))
            with engine_process(PEER, job) as compiler:
                compiler.answer()
            process = stack.enter_context(engine_process(PEER, job, str(self.options.threads)))
            check_outputs(self.case, process.answer())
        except CommandError as error:
            self.result.failures[PEER] = str(error)
            return None
        return process

    def _sittings(self, records: Path | None, peer: EngineProcess | None) -> None:
        sides = [("untuned", None), ("tuned", records)]
        for _ in range(self.options.sittings):
            # New files too, because the weights are mapped, and their pages' places matter.
            jobs = {name: self._emptied(name, given) for name, given in sides}
            for job in jobs.values():
                granary.prepare(job)()
            run(["sync"])
            rounds = sit(jobs, self.options.threads)
            self.result.untuned_ms.append(median(each["untuned"] for each in rounds))
            self.result.tuned_ms.append(median(each["tuned"] for each in rounds))
            self.result.ratios.append(median(each["tuned"] / each["untuned"] for each in rounds))
            if peer:
                self.result.peer_ms.append(peer.burst_ms(BURST_MS))
            sides.reverse()


def cells(name: str, result: Result, width: int) -> list[str]:
    line = [f"`{name}`"]
    if result.ratios:
        # Two medians could fall on different sides of a change in the machine's speed.
        line += [number(geometric_mean(each)) for each in (result.untuned_ms, result.tuned_ms)]
        line.append(str(estimate(result.ratios)))
    if result.peer_ms:
        line += [number(geometric_mean(result.peer_ms)), str(result.over_peer())]
    return line + [""] * (width - len(line))


def means(results: list[Result]) -> list[str]:
    """The first sitting of every model makes one sample of the mean, and so on."""
    sittings = zip(*(result.ratios for result in results if result.ratios), strict=True)
    samples = list(map(geometric_mean, sittings))
    over_peer = [result.over_peer().median for result in results if result.peer_ms]
    peer_cell = number(geometric_mean(over_peer) if over_peer else None)
    return ["Geometric mean", "", "", str(estimate(samples)) if samples else "", "", peer_cell]


def tunings(results: dict[str, Result]) -> str:
    rows = []
    for name, result in results.items():
        for engine, title in TITLES.items():
            tuning, failure = result.tunings.get(engine), result.failures.get(engine)
            notes = [tuning.summary] if tuning else []
            notes += [f"**Failed:** {failure.splitlines()[-1]}"] if failure else []
            if notes:
                seconds = number(tuning.seconds if tuning else None)
                rows.append([f"`{name}`", title, seconds, " ".join(notes).replace("|", "\\|")])
    return table("Tuning", ["Model", "By", "Seconds", "Summary"], rows, "---") if rows else ""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench_tune", description=__doc__)
    add_measuring_options(parser)
    add = parser.add_argument
    add("--seconds", type=positive, default=300, help="of tuning, for each model; default: 300")
    add("--threads", type=positive, default=2, help="default: 2")
    add("--peer", choices=[PEER], help="also tune with TVM, for as long")
    text = "each compiles again and takes turns for a second; more narrow the interval; default: 12"
    add("--sittings", type=positive, default=12, help=text)
    add("--control", action="store_true", help="give neither side records, to see the noise")
    arguments = parser.parse_args()
    if arguments.sittings < LEAST_SITTINGS:
        parser.error(f"an interval needs at least {LEAST_SITTINGS} sittings")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    zoo = set_up(arguments)

    header = HEADER + PEER_HEADER * bool(arguments.peer)
    results: dict[str, Result] = {}
    rows = []
    for name in arguments.models:
        with TemporaryDirectory(dir=arguments.work) as scratch:
            results[name] = Comparison(zoo / name, arguments, Path(scratch)).measure()
        rows.append(cells(name, results[name], len(header)))
        print(row(rows[-1]), flush=True)
    rows.append(means(list(results.values()))[: len(header)])
    print("", table("Latency", header, rows), tunings(results), sep="\n")
    return 1 if any("granary" in result.failures for result in results.values()) else 0


if __name__ == "__main__":
    exit_with(main)
