"""Measures the tokens a second of decoders that keep their cache as state, beside ONNX Runtime and,
in 4 bits, llama.cpp. The exit status is 1 if an engine fails, or if Granary gives other tokens,
another perplexity or misses a bound.
"""

import argparse
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from .bandwidth import build_reader, read_bandwidth
from .engines import TITLES
from .engines.client import EngineProcess, answering_process
from .engines.comparison import BASELINE, Contest, Results, figure, ratios
from .engines.decoding import DecodingJob, llama_cpp
from .engines.decoding.granary import COMPILE_OPTIONS
from .harness.command import check_requirements, exit_with, find_granary
from .harness.markdown import Row, number, print_table
from .harness.process import CommandError, python_module, run
from .models.data_set import relative_error
from .models.decoders import (
    DECODERS,
    Workload,
    bytes_of_step,
    first_step,
    gguf_file,
    onnx_file,
    passage,
)
from .models.published import parse_with_models
from .published import add_timing_options, print_machine

WORKERS = ["granary", BASELINE]
# These take their turns like engines. The limit's time is that of reading a step's bytes.
FLASH_ATTENTION = {"llama.cpp -fa 0": False, "llama.cpp -fa 1": True}
LIMIT = "limit"
LLAMA_CPP = "llama.cpp"  # In each row and at each thread count, this is the faster of the two.

GENERATED_TOKENS = 32
PERPLEXITY_TOKENS = 2000

MIN_4_BIT_RATIO = 1.25
MAX_PERPLEXITY_CHANGE = 0.01
# Rounding to 8 bits is chaotic, so this only tells a working model from a broken one.
MAX_LOGITS_DISTANCE = 0.25


class Benchmark:
    """Takes every measurement of one decoder."""

    def __init__(self, name: str, arguments: argparse.Namespace) -> None:
        self.name, self.decoder, self.rounds = name, DECODERS[name], arguments.rounds
        self.model = onnx_file(arguments.work, name)
        self.gguf = gguf_file(arguments.work, name) if self.decoder.is_4_bit else None
        self.text = passage(arguments.work, name)
        self.first_step = first_step(self.model)
        self.contests = {workload: Contest() for workload in self.decoder.workloads}
        self.workers: dict[str, EngineProcess] = {}
        self.failure = ""
        self.logits_distance = 0.0
        self.same_tokens: list[bool] = []
        self.perplexities: list[float] = []

    def measure(self, granary: Path, reader: Path, arguments: argparse.Namespace) -> None:
        options = [f"--target={arguments.target}", f"--cache={arguments.work}/published-cache"]
        with TemporaryDirectory(dir=arguments.work) as scratch:
            compiled = Path(scratch, "compiled")
            run([granary, "compile", self.model, "-o", compiled, *options, *COMPILE_OPTIONS])
            encoder = {k: x for k, x in self.first_step.items() if k.startswith("encoder_")}
            for threads in arguments.threads:
                print(f"measuring {self.name}; threads: {threads}", file=sys.stderr)
                job = Path(scratch, "job")
                job.write_bytes(pickle.dumps(DecodingJob(self.model, compiled, threads, encoder)))
                with ExitStack() as stack:
                    self._load(stack, job)
                    # The longest comes first, so that the engines have their memory when timed.
                    for workload in reversed(self.contests):
                        self._time(workload, threads, reader)
                    if self.decoder.is_trained and threads == arguments.threads[-1]:
                        self._check_text()

    def _load(self, stack: ExitStack, job: Path) -> None:
        for engine in WORKERS:
            command = python_module("benchmarks.engines.decoding.worker", engine, job)
            self.workers[engine] = stack.enter_context(answering_process(command))
        self._from_each(EngineProcess.answer)

    def _from_each(self, get: Callable[[EngineProcess], dict[str, Any]]) -> list[dict[str, Any]]:
        answers = []
        for engine, worker in self.workers.items():
            try:
                answers.append(get(worker))
            except CommandError as error:
                raise CommandError(f"{TITLES[engine]}: {error}") from error
        return answers

    def _ask(self, key: str, *request: object) -> list[Any]:
        """Returns Granary's answer, and then ONNX Runtime's."""
        return [answer[key] for answer in self._from_each(lambda worker: worker.ask(request))]

    def _start(self, ids: list[int], room: int) -> None:
        """Fills both caches, and compares what follows."""
        ours, theirs = map(np.array, self._ask("logits", "start", ids, room))
        self.logits_distance = max(self.logits_distance, relative_error([ours], [theirs], order=2))
        if not self.decoder.is_4_bit:
            ours, theirs = self._ask("tokens", "generate", room)
            self.same_tokens += np.equal(ours, theirs).tolist()

    def _check_text(self) -> None:
        if self.decoder.is_4_bit:
            self.perplexities = self._ask("perplexity", "perplexity", self.text[:PERPLEXITY_TOKENS])
        else:
            self._start(self.first_step["input_ids"][0].tolist(), GENERATED_TOKENS)

    def _time(self, workload: Workload, threads: int, reader: Path) -> None:
        past, tokens = workload.past, workload.tokens
        # A prompt takes seconds, and varies less.
        rounds = self.rounds if past else max(self.rounds // 2, 1)
        if past:
            self._start(self.text[:past], tokens)
        request = "time_steps" if past else "time_prompt", self.text[past : past + tokens]
        timers: dict[str, Callable[[], float]] = {
            engine: partial(lambda each: float(each.ask(request)["ms"]), worker)
            for engine, worker in self.workers.items()
        }
        with ExitStack() as stack:
            if self.gguf:
                for engine, flash_attention in FLASH_ATTENTION.items():
                    timer = llama_cpp.timer(self.gguf, workload, threads, flash_attention, rounds)
                    timers[engine] = stack.enter_context(timer)
                if past:
                    megabytes = tokens * bytes_of_step(self.model, past + tokens / 2) / 1e6
                    timers[LIMIT] = lambda: megabytes / read_bandwidth(reader, threads)
            contest, measure = self.contests[workload], f"ms{threads}"
            contest.alternate(timers, measure, rounds)
        for engine in timers:
            if why := contest.figures[engine].failure:
                raise CommandError(f"{TITLES.get(engine, engine)}, {workload}: {why}")
        if self.gguf:
            settings = (contest.figures[engine] for engine in FLASH_ATTENTION)
            faster = min(settings, key=lambda figures: figures.values[measure])
            contest.figures[LLAMA_CPP].values[measure] = faster.values[measure]
            contest.figures[LLAMA_CPP].rounds[measure] = faster.rounds[measure]

    def results(self) -> Results:
        return {str(workload): contest.figures for workload, contest in self.contests.items()}

    def speedups(self, peer: str, thread_counts: list[int]) -> list[dict[str, float]]:
        """Returns Granary's speed over the peer's, for each thread count and workload."""
        return [ratios(self.results(), peer, "granary", f"ms{each}") for each in thread_counts]


def speed_rows(benchmark: Benchmark, thread_counts: list[int]) -> Iterator[Row]:
    results = benchmark.results()
    for workload in benchmark.contests:
        row = [f"`{benchmark.name}`", str(workload)]
        for engine in (*WORKERS, LLAMA_CPP):
            times = (figure(results, row[1], engine, f"ms{threads}") for threads in thread_counts)
            row.append(" / ".join(number(1000 * workload.tokens / ms) for ms in times if ms))
        for peer, style in ((BASELINE, ".2f"), (LLAMA_CPP, ".2f"), (LIMIT, ".0%")):
            series = benchmark.speedups(peer, thread_counts)
            row.append(" / ".join(format(each[row[1]], style) for each in series if row[1] in each))
        yield row


def agreement_row(benchmark: Benchmark) -> Row:
    same = benchmark.same_tokens
    return [
        f"`{benchmark.name}`",
        f"{benchmark.logits_distance:.1e}",
        f"{sum(same)} of {len(same)}" if same else "",
        " / ".join(f"{perplexity:.3f}" for perplexity in benchmark.perplexities),
    ]


def requirements(benchmark: Benchmark, thread_counts: list[int]) -> dict[str, bool]:
    def slowest(peer: str) -> float:
        return min(min(each.values()) for each in benchmark.speedups(peer, thread_counts))

    if benchmark.failure:
        return {"every engine runs": False}
    peer, is_close = TITLES[BASELINE], benchmark.logits_distance <= MAX_LOGITS_DISTANCE
    holds = {f"its logits are within {MAX_LOGITS_DISTANCE} of {peer}'s": is_close}
    if not benchmark.decoder.is_4_bit:
        holds[f"it generates {peer}'s tokens"] = all(benchmark.same_tokens)
        holds[f"it is faster than {peer}"] = slowest(BASELINE) > 1
    elif benchmark.decoder.is_trained:
        ours, theirs = benchmark.perplexities
        text = f"its perplexity is within {MAX_PERPLEXITY_CHANGE:.0%} of {peer}'s"
        holds[text] = abs(ours / theirs - 1) <= MAX_PERPLEXITY_CHANGE
        for engine in (BASELINE, LLAMA_CPP):
            text = f"it is at least {MIN_4_BIT_RATIO} times as fast as {TITLES.get(engine, engine)}"
            holds[text] = slowest(engine) >= MIN_4_BIT_RATIO
    return holds


def report(benchmarks: list[Benchmark], arguments: argparse.Namespace) -> int:
    """Prints the tables, and returns the exit status."""
    print_machine(arguments)
    peer = TITLES[BASELINE]
    header = ["Model", "Length", "Granary", peer, LLAMA_CPP, f"Over {peer}", f"Over {LLAMA_CPP}"]
    rows = (row for each in benchmarks for row in speed_rows(each, arguments.threads))
    title = f"Tokens a second; threads: {' / '.join(map(str, arguments.threads))}"
    print_table([*header, "Share of the limit"], rows, title=title, text_columns=2)
    print("Every engine computes the logits of the last position only. The limit is this machine's")
    print("read bandwidth over the bytes of the model's codes and scales and of a float32 cache.")
    notes = (f"`{each.name}` {each.decoder.note}.\n" for each in benchmarks if each.decoder.note)
    print("".join(notes))

    header = ["Model", "Distance of logits", "Same greedy tokens", f"Perplexity: Granary / {peer}"]
    rows = (agreement_row(each) for each in benchmarks if not each.failure)
    print_table(header, rows, title=f"Agreement with {peer}")
    if failures := [[f"`{each.name}`", each.failure] for each in benchmarks if each.failure]:
        print_table(["Model", "Why"], failures, title="Failures", text_columns=2)
    return check_requirements(
        {
            f"{each.name}: {text}": holds
            for each in benchmarks
            for text, holds in requirements(each, arguments.threads).items()
        }
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run decoders", description=__doc__)
    add_timing_options(parser)
    arguments = parse_with_models(parser, list(DECODERS))
    arguments.threads = sorted(set(arguments.threads or (1, 2)))
    granary = find_granary(arguments)
    if any(DECODERS[name].is_4_bit for name in arguments.models):
        # Its first build takes minutes, and shows its progress only from here.
        llama_cpp.llama_bench()
    benchmarks = [Benchmark(name, arguments) for name in arguments.models]
    with TemporaryDirectory(dir=arguments.work) as scratch:
        reader = build_reader(Path(scratch))
        for benchmark in benchmarks:
            try:
                benchmark.measure(granary, reader, arguments)
            except CommandError as error:
                benchmark.failure = str(error)
    return report(benchmarks, arguments)


if __name__ == "__main__":
    exit_with(main)
