"""Compiles and runs published models with default settings. Each must be right; otherwise the exit
status is 1. Models, with ONNX Runtime's outputs, are made on first use and kept in WORK/published.
All of them take 12 GB, and need the Hugging Face hub.
"""

import argparse
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness.command import add_granary_options, exit_with, find_granary
from benchmarks.harness.process import CommandError, run
from benchmarks.models.data_set import read_tensors
from benchmarks.models.published import RECIPES, make_case, parse_with_models
from benchmarks.models.published.verdict import Verdict, judge


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/checks/published", description=__doc__)
    add_granary_options(parser)
    return parse_with_models(parser, list(RECIPES))


def check(granary: Path, folder: Path, cache: Path) -> Verdict:
    model = folder / "model.onnx"
    data_sets = sorted(folder.glob("test_data_set_*"))
    actual = []
    with TemporaryDirectory(dir=cache.parent) as scratch:
        compiled = Path(scratch, "compiled")
        run([granary, "compile", model, "-o", compiled, "--cache", cache])
        for data_set in data_sets:
            outputs = Path(scratch, data_set.name)
            run([granary, "run", compiled, "--inputs", data_set, "--outputs", outputs])
            actual += read_tensors(outputs, "output")
    return judge(RECIPES[folder.name].rule, actual, data_sets)


def main() -> int:
    arguments = parse_arguments()
    work: Path = arguments.work
    granary = find_granary(arguments)
    counts: Counter[str] = Counter()
    with TemporaryDirectory(dir=work) as scratch:
        for name in arguments.models:
            try:
                verdict = check(granary, make_case(work, name), Path(scratch, "cache"))
            except CommandError as failure:  # Go on to the other models.
                verdict = Verdict("FAILED", str(failure))
            print(f"{name}: {verdict.word}: {verdict.reason}", flush=True)
            counts[verdict.word] += 1
    print(", ".join(f"{word}: {count}" for word, count in counts.most_common()))
    return 1 if counts["FAILED"] else 0


if __name__ == "__main__":
    exit_with(main)
