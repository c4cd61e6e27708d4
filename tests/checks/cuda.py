"""Compiles each model for both CUDA targets and precisions: cold, warm, and on `granary serve`.
The exit status is 1 if the three differ, a warm build compiles, or a product or attention spills.
"""

import argparse
import filecmp
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness.command import add_granary_options, exit_with, find_granary
from benchmarks.harness.markdown import Row, print_table
from benchmarks.harness.process import Command, run, running_server
from benchmarks.models.catalog import FLOAT_MODELS, QUANTISED_MODELS, add_model_arguments, fill_zoo

TARGETS = ("cuda:sm_80", "cuda:sm_90")
PRECISIONS = ("f32", "tf32")
HEADER = ["Model", "Target", "Precision", "Kernels", "Cold, s", "Compiled warm", "Same bytes"]
HEADER += ["Spilled in products", "Spilled elsewhere", "CPU regions", "`mma.sync`"]


def count_spills(manifest: Path, listing: str) -> tuple[int, int]:
    """Returns the bytes spilled by products and attention, and by all other kernels."""
    kernels = json.loads(manifest.read_text())["kernels"]
    spills = [sum(each["spilled_bytes"] for each in one.get("launches", [])) for one in kernels]
    texts = re.split(r"^// kernel .*\n", listing, flags=re.MULTILINE)[1:]
    in_products = sum(
        spilled
        for spilled, text in zip(spills, texts, strict=True)
        if re.search(r"= (matmul|conv|attention) ", text)
    )
    return in_products, sum(spills) - in_products


def check(granary: Path, options: Command, url: str, scratch: Path) -> tuple[list[str], bool]:
    """Returns the cells of a row, and whether the build passes."""

    def build(name: str, *flags: str | Path) -> tuple[dict[str, int], float]:
        report = scratch / "report.json"
        command = [granary, "compile", *options, "-o", scratch / name, "--report", report, *flags]
        wall_ms = run(command).wall_ms
        return json.loads(report.read_text())["kernels"], wall_ms

    def inspect(stage: str) -> str:
        return run([granary, "inspect", *options, "--stage", stage, "--no-cache"]).output

    cold, cold_ms = build("cold", "--cache", scratch / "store")
    warm, _ = build("warm", "--cache", scratch / "store")
    build("remote", "--no-cache", "--jobs=0", "--remote-executor", url)
    is_same = all(
        filecmp.cmp(file, scratch / other / file.name, shallow=False)
        for file in (scratch / "cold").iterdir()
        for other in ("warm", "remote")
    )

    in_products, elsewhere = count_spills(scratch / "cold/model.json", inspect("kernels"))
    cells = [
        cold["unique"],
        f"{cold_ms / 1000:.1f}",
        warm["compiled_locally"],
        "yes" if is_same else "NO",
        in_products,
        elsewhere,
        len(re.findall(r"^region \d+ on cpu", inspect("regions"), re.MULTILINE)),
        inspect("asm").count("mma.sync"),
    ]
    return list(map(str, cells)), is_same and warm["compiled_locally"] == in_products == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/checks/cuda", description=__doc__)
    add_granary_options(parser)
    add_model_arguments(parser, FLOAT_MODELS + QUANTISED_MODELS)
    arguments = parser.parse_args()
    zoo = fill_zoo(arguments, arguments.models)
    granary = find_granary(arguments)
    verdicts = []

    def rows(url: str) -> Iterator[Row]:
        for name, target, precision in itertools.product(arguments.models, TARGETS, PRECISIONS):
            options = [zoo / name / "model.onnx", "--target", target, "--precision", precision]
            with TemporaryDirectory(dir=arguments.work) as scratch:
                cells, passes = check(granary, options, url, Path(scratch))
            verdicts.append(passes)
            yield [name, target, precision, *cells]

    with TemporaryDirectory(dir=arguments.work) as store:
        serve: Command = [granary, "serve", "--listen=127.0.0.1:0", "--cache", store]
        with running_server(serve) as (_, url):
            print_table(HEADER, rows(url), text_columns=3)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    exit_with(main)
