"""Compiles each model for both CUDA targets and precisions: cold, warm, and on `granary serve`.
The exit status is 1 if the three differ, a warm build compiles, or a product or convolution spills.
"""

import argparse
import filecmp
import itertools
import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from .process import Command, run, started
from .program import (
    MODELS,
    add_granary_option,
    add_zoo_options,
    exit_with,
    fill_zoo,
    find_granary,
)


def check(granary: Path, options: Command, url: str, scratch: Path) -> tuple[list[str], bool]:
    """Returns the cells of a row, and whether all is well."""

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

    kernels = json.loads((scratch / "cold/model.json").read_text())["kernels"]
    spills = [sum(each["spilled_bytes"] for each in one.get("launches", [])) for one in kernels]
    texts = re.split(r"^// kernel .*\n", inspect("kernels"), flags=re.MULTILINE)[1:]
    in_products = sum(
        spilled
        for spilled, text in zip(spills, texts, strict=True)
        if re.search(r"= (matmul|conv) ", text)
    )
    cells = [
        cold["unique"],
        f"{cold_ms / 1000:.1f}",
        warm["compiled_locally"],
        "yes" if is_same else "NO",
        in_products,
        sum(spills) - in_products,
        len(re.findall(r"^region \d+ on cpu", inspect("regions"), re.MULTILINE)),
        inspect("asm").count("mma.sync"),
    ]
    return list(map(str, cells)), is_same and warm["compiled_locally"] == in_products == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/checks/cuda", description=__doc__)
    parser.add_argument("models", nargs="*", default=[*MODELS, "minilm_int8"], metavar="MODEL")
    add_granary_option(parser)
    add_zoo_options(parser)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    zoo: Path = arguments.zoo or arguments.work / "zoo"
    fill_zoo(zoo, arguments.models)
    granary = find_granary(arguments.granary, arguments.work)

    print("| Model | Target | Precision | Kernels | Cold, s | Compiled warm | Same bytes", end=" ")
    print("| Spilled in products | Spilled elsewhere | CPU regions | `mma.sync` |")
    print("|---" * 3 + "|--:" * 8 + "|")
    all_hold = True
    builds = itertools.product(arguments.models, ("cuda:sm_80", "cuda:sm_90"), ("f32", "tf32"))
    with TemporaryDirectory(dir=arguments.work) as store:
        serve: Command = [granary, "serve", "--listen=127.0.0.1:0", "--cache", store]
        with started(serve) as (_, url):
            for name, target, precision in builds:
                options = [zoo / name / "model.onnx", "--target", target, "--precision", precision]
                with TemporaryDirectory(dir=arguments.work) as scratch:
                    cells, holds = check(granary, options, url, Path(scratch))
                print("|", " | ".join([name, target, precision, *cells]), "|", flush=True)
                all_hold &= holds
    return 0 if all_hold else 1


if __name__ == "__main__":
    exit_with(main)
