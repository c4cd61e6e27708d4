"""Compiles and runs published models with default settings. Each must be right, or be refused with
a message; otherwise the exit status is 1. Models, with ONNX Runtime's outputs, are made on first use
and kept in WORK/published. All of them take 10 GB, and need the Hugging Face hub.
"""

import argparse
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from ..data_set import read_tensors
from ..process import Command, CommandError, run, script
from ..program import add_granary_option, exit_with, find_granary
from . import RECIPES
from .judge import Verdict, judge

# How a compiled model refuses inputs that depart from the shapes that its file declares.
MISFIT_INPUT = re.compile(r"input \d+ '.*' has shape .*")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/checks/published", description=__doc__)
    text = f"default: {' '.join(RECIPES)}"
    parser.add_argument("models", nargs="*", default=list(RECIPES), metavar="MODEL", help=text)
    add_granary_option(parser)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.models if name not in RECIPES]:
        parser.error(f"'{unknown[0]}' is none of: {' '.join(RECIPES)}")
    return arguments


def refusal(granary: Path, model: Path) -> str | None:
    """Only the importer may refuse to compile a model: what fails after it is a fault."""
    command: Command = [granary, "check", model]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    lines = (ended.stdout + ended.stderr).splitlines()
    return lines[0].partition(f"{model}: ")[2] if ended.returncode == 1 and lines else None


def check(granary: Path, folder: Path, cache: Path) -> Verdict:
    if not folder.exists():
        print(f"making {folder}", file=sys.stderr)
        run(script("published.make", folder.parent, folder.name))
    model = folder / "model.onnx"
    data_sets = sorted(folder.glob("test_data_set_*"))
    actual = []
    with TemporaryDirectory(dir=cache.parent) as scratch:
        compiled = Path(scratch, "compiled")
        try:
            run([granary, "compile", model, "-o", compiled, "--cache", cache])
        except CommandError:
            if message := refusal(granary, model):
                return Verdict("refused", message)
            raise
        ran, refused = [], []
        for data_set in data_sets:
            outputs = Path(scratch, data_set.name)
            try:
                run([granary, "run", compiled, "--inputs", data_set, "--outputs", outputs])
            except CommandError as failure:
                if not (misfit := MISFIT_INPUT.search(str(failure))):
                    raise
                refused.append(f"{data_set.name}: {misfit[0]}")
                continue
            ran.append(data_set)
            actual += read_tensors(outputs, "output")
    # What did run must be right all the same.
    if ran:
        verdict = judge(RECIPES[folder.name].rule, actual, ran)
        if verdict.word == "FAILED" or not refused:
            return verdict
    return Verdict("refused", refused[0])


def main() -> int:
    arguments = parse_arguments()
    work: Path = arguments.work
    models = work / "published"
    models.mkdir(parents=True, exist_ok=True)
    granary = find_granary(arguments.granary, work)
    counts: Counter[str] = Counter()
    with TemporaryDirectory(dir=work) as scratch:
        for name in arguments.models:
            try:
                verdict = check(granary, models / name, Path(scratch, "cache"))
            except CommandError as failure:  # It should not cost the verdicts on the others.
                verdict = Verdict("FAILED", str(failure))
            print(f"{name}: {verdict.word}: {verdict.reason}", flush=True)
            counts[verdict.word] += 1
    print(", ".join(f"{word}: {count}" for word, count in counts.most_common()))
    return 1 if counts["FAILED"] else 0


if __name__ == "__main__":
    exit_with(main)
