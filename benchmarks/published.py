"""Times the published float32 models, with their shapes as exported, beside ONNX Runtime and
OpenVINO. Each engine is called through its Python package. Granary also runs each model with its
shapes fixed. The exit status is 1 if Granary fails, gives wrong outputs or misses a bound.
"""

import argparse
import os
import statistics
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx

from .engines import TITLES, Job
from .engines.client import engine_process
from .engines.comparison import (
    BASELINE,
    Contest,
    Figures,
    Results,
    comparison_rows,
    draw_chart,
    figure,
    print_failures,
    ratios,
)
from .harness.command import (
    add_granary_options,
    check_requirements,
    exit_with,
    find_granary,
    positive,
    processor_facts,
    processor_name,
)
from .harness.markdown import Row, number, print_table
from .harness.process import CommandError, run
from .models.data_set import read_tensors, write_tensors
from .models.published import FLOAT32_MODELS, RECIPES, make_case, parse_with_models
from .models.published.recipe import Float32, Recipe, Rule
from .models.published.verdict import judge
from .models.synthetic import HEADER
from .models.variants import declare_shapes

PEERS = [BASELINE, "open_vino"]
FIXED = "fixed"  # Granary with the data set's extents fixed, which takes its turn like an engine.
BURST_MS = 50
# OpenVINO's own name for the instruction set of each target that it can be held to.
OPEN_VINO_LEVELS = {"x86-64-v3": "AVX2"}

MAX_MEAN_RATIO = 0.85
MAX_RATIO = 1.1
MAX_SYMBOLIC_RATIO = 1.1
MAX_WEIGHTS_RATIO = 1.25


def model_files(case: Path) -> list[Path]:
    return [path for path in case.iterdir() if path.is_file()]


def inputs_of(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    weights = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in weights]


def symbolic_extents(model: onnx.ModelProto, data_set: Path) -> set[tuple[str, int]]:
    """Returns Granary's name for each symbolic axis of the inputs, with the data set's extent."""
    return {
        (f"{value.name}:{axis}" if each.dim_param in ("", "?") else each.dim_param, extent)
        for value, array in zip(inputs_of(model), read_tensors(data_set, "input"), strict=True)
        for axis, (each, extent) in enumerate(zip(value.type.tensor_type.shape.dim, array.shape))
        if not each.HasField("dim_value") or each.dim_value < 0
    }


def with_fixed_shapes(case: Path, data_set: Path, scratch: Path) -> list[str | Path]:
    """Returns the model and the options that fix its inputs' extents, or nothing if they are fixed.

    Where axes of one name differ, --dim cannot say so, and a copy of the model declares them.
    """
    model = onnx.load(case / "model.onnx", load_external_data=False)
    extents = symbolic_extents(model, data_set)
    if not extents:
        return []
    if len(dict(extents)) == len(extents):
        return [case / "model.onnx", *(f"--dim={name}={extent}" for name, extent in extents)]
    declare_shapes(inputs_of(model), read_tensors(data_set, "input"))
    onnx.load_external_data_for_model(model, str(case))
    onnx.save(model, scratch / "model.onnx", save_as_external_data=True)
    return [scratch / "model.onnx"]


class Benchmark(Contest):
    """Takes every measurement of one model on one data set."""

    def __init__(self, case: Path, data_set: int, rule: Rule, scratch: Path) -> None:
        super().__init__()
        self.case, self.data_set, self.rule, self.scratch = case, data_set, rule, scratch
        self.inputs = case / f"test_data_set_{data_set}"

    def measure(
        self, granary: Path, arguments: argparse.Namespace, *, fixes_shapes: bool = True
    ) -> dict[str, Figures]:
        builds: dict[str, list[str | Path]] = {"granary": [self.case / "model.onnx"]}
        if fixes_shapes and (fixed := with_fixed_shapes(self.case, self.inputs, self.scratch)):
            builds[FIXED] = fixed
        options = [f"--target={arguments.target}", f"--cache={arguments.work}/published-cache"]
        for build, model in builds.items():
            with self.recording(build) as values:
                output = self.scratch / build
                run([granary, "compile", *model, "--name=model", "-o", output, *options])
                model_bytes = sum(path.stat().st_size for path in model_files(self.case))
                values["weights"] = (output / "model.weights").stat().st_size / model_bytes
        for threads in arguments.threads:
            self._infer([*builds, *arguments.peer], threads, arguments.rounds)
        return dict(self.figures)

    def _infer(self, engines: list[str], threads: int, rounds: int) -> None:
        with ExitStack() as stack:
            # Loading is not timed, so all the engines do it at once.
            processes = {}
            for engine in self.working(engines):
                started = engine_process(
                    "granary" if engine == FIXED else engine, self._job(engine), str(threads)
                )
                processes[engine] = stack.enter_context(started)
            for engine, process in processes.items():
                with self.recording(engine) as values:
                    values[f"peak_mb{threads}"] = process.answer()["peak_mb"]
                    outputs = read_tensors(self._results(engine), "output")
                    verdict = judge(self.rule, outputs, [self.inputs])
                    if verdict.word == "FAILED":
                        raise CommandError(f"its outputs are wrong: {verdict.reason}")
            self.take_turns(processes, threads, rounds, BURST_MS)

    def _results(self, engine: str) -> Path:
        return self.scratch / f"{engine}.results"

    def _job(self, engine: str) -> Job:
        folders = self.scratch / engine, self.scratch / "cache"
        model, results = self.case / "model.onnx", self._results(engine)
        return Job(self.case, "none", model, *folders, data_set=self.data_set, results=results)


def rows_of(name: str, recipe: Recipe) -> list[str]:
    """Returns the name of the row for each data set that is timed."""
    return [name, f"{name}, prompt"] if recipe.has_prompt else [name]


def call_costs(granary: Path, arguments: argparse.Namespace) -> dict[str, Figures]:
    """Times a model that negates one number, which leaves only what a call costs."""
    with TemporaryDirectory(dir=arguments.work) as scratch:
        case = Path(scratch)
        text = f"{HEADER} net (float[1] x) => (float[1] y) {{ y = Neg(x) }}"
        onnx.save(onnx.parser.parse_model(text), case / "model.onnx")
        write_tensors(case / "test_data_set_0", "input", {"x": np.float32([1])})
        write_tensors(case / "test_data_set_0", "output", {"y": np.float32([-1])})
        return Benchmark(case, 0, Float32(), case).measure(granary, arguments)


def print_machine(arguments: argparse.Namespace) -> None:
    print(f"Processor: {processor_name()}. Granary's target: {arguments.target}.")
    if level := OPEN_VINO_LEVELS.get(arguments.target):
        if "avx512f" in processor_facts().get("flags", "").split():
            print(f"OpenVINO is held to {level}. ONNX Runtime cannot be, and uses AVX-512.")
        else:
            print(f"The peers use {level} too.")
    elif arguments.target != "native":
        print("The peers use all the instructions that the processor has.")
    print()


def ratio_rows(columns: dict[str, list[dict[str, float]]], models: list[str]) -> Iterator[Row]:
    """Yields a row for each model, then the summaries. A cell has a ratio from each series."""

    def cell(values: list[float | None]) -> str:
        return " / ".join(f"{value:.2f}" for value in values if value is not None)

    for model in models:
        cells = (cell([series.get(model) for series in column]) for column in columns.values())
        yield [f"`{model}`", *cells]
    for name, summarise in (("Geometric mean", statistics.geometric_mean), ("Worst", max)):
        summaries = ([summarise(s.values()) if s else None for s in c] for c in columns.values())
        yield [name, *map(cell, summaries)]


def report(results: Results, calls: dict[str, Figures], arguments: argparse.Namespace) -> int:
    """Prints the tables, and returns the exit status."""
    engines = ["granary", *arguments.peer]
    measures = [f"latency_ms{threads}" for threads in arguments.threads]
    counts = " / ".join(map(str, arguments.threads))
    print_machine(arguments)
    header = ["Model", *(TITLES[engine] for engine in engines)]
    rows = comparison_rows(results, engines, measures)
    print_table(header, rows, title=f"Latency, ms; threads: {counts}")
    costs = (
        f"{number(calls[engine].values[measures[0]] * 1000)} µs in {TITLES[engine]}"
        for engine in engines
        if not calls[engine].failure
    )
    print(f"That includes the call from Python. With one input, it costs {', '.join(costs)}.\n")

    def over(engine: str) -> list[dict[str, float]]:
        return [ratios(results, "granary", engine, measure) for measure in measures]

    weights = {
        name: size for name in results if (size := figure(results, name, "granary", "weights"))
    }
    columns = {f"Over {TITLES[peer]}": over(peer) for peer in arguments.peer}
    columns |= {"Over fixed shapes": over(FIXED), "Weights file over model": [weights]}
    rows = ratio_rows(columns, list(results))
    print_table(["Model", *columns], rows, title=f"Granary's ratios; threads: {counts}")
    print_failures(results, engines)
    fixed = {name: figures.get(FIXED, Figures()).failure for name, figures in results.items()}
    if failures := [[f"`{name}`", why] for name, why in fixed.items() if why]:
        print_table(["Model", "Why"], failures, title="Failures with fixed shapes", text_columns=2)

    def worst(column: list[dict[str, float]]) -> float:
        return max((ratio for series in column for ratio in series.values()), default=0)

    is_right = not failures and not any(each["granary"].failure for each in results.values())
    requirements = {
        "Granary is right on every model": is_right,
        f"symbolic shapes take at most {MAX_SYMBOLIC_RATIO} times as long as fixed ones": (
            worst(over(FIXED)) <= MAX_SYMBOLIC_RATIO
        ),
        f"no weights file is more than {MAX_WEIGHTS_RATIO} times its model": (
            worst([weights]) <= MAX_WEIGHTS_RATIO
        ),
    }
    if BASELINE in engines:
        means = [statistics.geometric_mean(each.values()) for each in over(BASELINE) if each]
        text = f"latency over {TITLES[BASELINE]}'s"
        requirements |= {
            f"{text} has a geometric mean of at most {MAX_MEAN_RATIO}": (
                len(means) == len(measures) and max(means) <= MAX_MEAN_RATIO
            ),
            f"{text} is at most {MAX_RATIO} on every model": worst(over(BASELINE)) <= MAX_RATIO,
        }
    return check_requirements(requirements)


def add_timing_options(parser: argparse.ArgumentParser) -> None:
    add_granary_options(parser)
    add = parser.add_argument
    text = "with x86-64-v3, the peers are held to AVX2 where they allow it; default: native"
    add("--target", default="native", help=text)
    add("--threads", action="append", type=positive, help="may be repeated; default: 1 and 2")
    add("--rounds", type=positive, default=7, help="a latency is their median; default: 7")


def measure_all(granary: Path, arguments: argparse.Namespace, *, fixes_shapes: bool) -> Results:
    cases = {name: make_case(arguments.work, name) for name in arguments.models}
    results: Results = {}
    for name, case in cases.items():
        for data_set, row in enumerate(rows_of(name, RECIPES[name])):
            print(f"measuring {row}", file=sys.stderr)
            with TemporaryDirectory(dir=arguments.work) as scratch:
                benchmark = Benchmark(case, data_set, RECIPES[name].rule, Path(scratch))
                results[row] = benchmark.measure(granary, arguments, fixes_shapes=fixes_shapes)
    return results


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/run published", description=__doc__)
    add_timing_options(parser)
    add = parser.add_argument
    add("--peer", action="append", choices=PEERS, help="may be repeated; default: both")
    add("--chart", type=Path, metavar="FILE", help="also draw the latencies, as .svg or .png")
    arguments = parse_with_models(parser, FLOAT32_MODELS)
    arguments.peer = [peer for peer in PEERS if peer in (arguments.peer or PEERS)]
    arguments.threads = sorted(set(arguments.threads or (1, 2)))
    return arguments


def main() -> int:
    arguments = parse_arguments()
    granary = find_granary(arguments)
    if level := OPEN_VINO_LEVELS.get(arguments.target):
        # OpenVINO's own kernels read the first, and those that it takes from oneDNN the second.
        os.environ.update(OV_CPU_MAX_ISA=level, ONEDNN_MAX_CPU_ISA=level)

    results = measure_all(granary, arguments, fixes_shapes=True)
    status = report(results, call_costs(granary, arguments), arguments)
    if arguments.chart:
        draw_chart(results, ["granary", *arguments.peer], arguments.threads, arguments.chart)
    return status


if __name__ == "__main__":
    exit_with(main)
