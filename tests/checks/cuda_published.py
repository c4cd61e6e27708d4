"""Compiles the published models for both CUDA targets. The exit status is 1 if one is refused, if a
product or attention spills, or if a language model, a MiniLM or a ResNet-50 leaves work to the CPU.
"""

import argparse
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness.command import add_granary_options, exit_with, find_granary
from benchmarks.harness.markdown import Row, print_table
from benchmarks.harness.process import Command, CommandError, run
from benchmarks.models.published import RECIPES, embeddings, language, make_case, parse_with_models

from .cuda import TARGETS, count_spills

HEADER = ["Model", "Target", "On the CPU", "Build, s", "Spilled in products", "Spilled elsewhere"]
ALL_ON_GPU = [*embeddings.RECIPES, *language.RECIPES, *(x for x in RECIPES if "resnet50" in x)]


def check(granary: Path, folder: Path, target: str, scratch: Path) -> tuple[list[str], bool]:
    """Returns the cells of a row, and whether the build passes."""
    options: Command = [folder / "model.onnx", "--target", target, "--cache", scratch / "store"]
    try:
        wall_ms = run([granary, "compile", *options, "-o", scratch / "out"]).wall_ms
    except CommandError as failure:
        return [str(failure), "", "", ""], False
    listing, regions = (
        run([granary, "inspect", *options, "--stage", stage]).output
        for stage in ("kernels", "regions")
    )
    in_products, elsewhere = count_spills(scratch / "out/model.json", listing)
    on_cpu = sorted(set(re.findall(r"^  (\w+) of ", regions, re.MULTILINE)))
    cells = [", ".join(on_cpu), f"{wall_ms / 1000:.1f}", str(in_products), str(elsewhere)]
    return cells, in_products == 0 and not (on_cpu and folder.name in ALL_ON_GPU)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/checks/cuda_published", description=__doc__)
    add_granary_options(parser)
    parser.add_argument("--target", choices=TARGETS, action="append", help="default: both")
    arguments = parse_with_models(parser, list(RECIPES))
    granary = find_granary(arguments)
    verdicts = []

    def rows(scratch: Path) -> Iterator[Row]:
        for name, target in itertools.product(arguments.models, arguments.target or TARGETS):
            cells, passes = check(granary, make_case(arguments.work, name), target, scratch)
            verdicts.append(passes)
            yield [name, target, *cells]

    with TemporaryDirectory(dir=arguments.work) as scratch:
        print_table(HEADER, rows(Path(scratch)), text_columns=3)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    exit_with(main)
