"""Compiles seeded random nodes, and compares each element of their outputs with ONNX Runtime's,
whose optimisations are off. A case that differs or is refused is kept in WORK/failed/OPERATOR/SEED.
The exit status is 1 if there is one.
"""

import argparse
import importlib
import pkgutil
import shutil
import subprocess
import sys
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from benchmarks.harness.command import add_granary_options, exit_with, find_granary, positive
from benchmarks.harness.process import Command
from benchmarks.models.data_set import read_tensors, write_tensors
from benchmarks.models.reference import open_session, outputs_of

from . import families
from .case import Case, Generator, chance

GENERATORS: dict[str, Generator] = {
    name: generator
    for module in pkgutil.iter_modules(families.__path__, f"{families.__name__}.")
    for name, generator in importlib.import_module(module.name).GENERATORS.items()
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/checks/fuzz_operators", description=__doc__)
    add = parser.add_argument
    text = f"default: {' '.join(GENERATORS)}"
    add("operators", nargs="*", default=list(GENERATORS), metavar="OPERATOR", help=text)
    add("--count", type=positive, default=100, help="how many cases of each; default: 100")
    add("--seed", type=positive, default=1, help="that of the first case; default: 1")
    add_granary_options(parser, work_folder="fuzz")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.operators if name not in GENERATORS]:
        parser.error(f"'{unknown[0]}' is none of: {' '.join(GENERATORS)}")
    return arguments


def mismatch(case: Case, actual: Any, want: Any) -> str | None:
    if (actual.dtype, actual.shape) != (want.dtype, want.shape):
        return f"it is {actual.dtype}{list(actual.shape)}, expected {want.dtype}{list(want.shape)}"
    if want.dtype.kind in "biu":
        agrees = abs(actual.astype(object) - want.astype(object)) <= case.steps
    else:
        wide = [array.astype(np.float64) for array in (actual, want)]
        agrees = np.isclose(*wide, rtol=case.rtol, atol=case.atol, equal_nan=True)
    off = np.argwhere(np.logical_not(agrees))
    if len(off) == 0:
        return None
    at = tuple(off[0])
    return (
        f"{len(off)} of {want.size} elements are off; "
        f"{off[0].tolist()} is {actual[at]!s}, expected {want[at]!s}"
    )


def expected_outputs(case: Case, model: Path) -> dict[str, Any]:
    if not case.is_judged_by_onnx:
        return outputs_of(open_session(model, threads=1, optimises=False), case.feed())
    evaluator = ReferenceEvaluator(str(model))
    with np.errstate(all="ignore"):
        outputs = map(np.asarray, evaluator.run(None, case.feed()))
    return dict(zip(evaluator.output_names, outputs, strict=True))


def failure_of(granary: Path, operator: str, seed: int, folder: Path, cache: Path) -> str | None:
    random = np.random.default_rng([zlib.crc32(operator.encode()), seed])
    case = GENERATORS[operator](random)
    model, compiled = folder / "model.onnx", folder / "compiled"
    data_set = folder / "test_data_set_0"
    proto, reference = case.model(is_symbolic=chance(random)), folder / "reference.onnx"
    onnx.save(proto, model)
    onnx.save(case.reference(proto), reference)
    expected = expected_outputs(case, reference)
    write_tensors(data_set, "input", case.feed())
    write_tensors(data_set, "output", expected)
    commands: list[Command] = [
        [granary, "compile", model, "-o", compiled, "--cache", cache],
        [granary, "run", compiled, "--inputs", data_set, "--outputs", folder / "actual"],
    ]
    for command in commands:
        ended = subprocess.run(command, capture_output=True, text=True, check=False)
        if ended.returncode:
            return f"{ended.stderr.strip()} (status {ended.returncode})"
    actual = read_tensors(folder / "actual", "output")
    for (name, want), got in zip(expected.items(), actual, strict=True):
        if failure := mismatch(case, got, want):
            return f"{name}: {failure}"
    return None


def main() -> int:
    arguments = parse_arguments()
    work: Path = arguments.work
    granary = find_granary(arguments)
    seeds = range(arguments.seed, arguments.seed + arguments.count)
    failed = 0
    with TemporaryDirectory(dir=work) as scratch:
        for operator in arguments.operators:
            for seed in seeds:
                folder = work / "failed" / operator / str(seed)
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
                if failure := failure_of(granary, operator, seed, folder, Path(scratch)):
                    print(f"{folder}: {failure}", flush=True)
                    failed += 1
                else:
                    shutil.rmtree(folder)
            print(f"{operator}: done, {failed} failed so far", file=sys.stderr)
    total = len(arguments.operators) * len(seeds)
    print(f"{total - failed} of {total} cases of {len(arguments.operators)} operators agree")
    return 1 if failed else 0


if __name__ == "__main__":
    exit_with(main)
