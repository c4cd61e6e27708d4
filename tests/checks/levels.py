"""Compiles models for x86-64, and verifies them here, as a Haswell, and as a Nehalem without AVX.

By default the models are small products and convolutions of floats and of quantised weights.
"""

import argparse
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from benchmarks.harness.command import (
    ROOT,
    add_granary_options,
    check_requirements,
    exit_with,
    find_granary,
)
from benchmarks.harness.process import Command, run
from benchmarks.models.data_set import write_tensors
from tests.gpu_bundle.graphs import CHECKED
from tests.gpu_bundle.narrow import narrow_cases
from tests.gpu_bundle.seeded import seeded_cases

EMULATED = ("Haswell", "Nehalem")


def write_cases(folder: Path) -> list[Path]:
    makers = seeded_cases("check", CHECKED) | narrow_cases()
    names = ["check/residual_network/f32", "check/transformer_network/f32", "check/gemm_linear/f16"]
    names += [name for name in narrow_cases() if name.startswith("check/")]
    for name in names:
        case = makers[name]()
        (folder / name).mkdir(parents=True)
        for role, tensors in ("input", case.samples[0].inputs), ("output", case.samples[0].outputs):
            named = {str(number): tensor for number, tensor in enumerate(tensors)}
            write_tensors(folder / name / "test_data_set_0", role, named)
        onnx.save(case.model, folder / name / "model.onnx")
    return [folder / name for name in names]


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/checks/levels", description=__doc__)
    parser.add_argument("cases", nargs="*", type=Path, metavar="CASE_DIR")
    add_granary_options(parser)
    options = parser.parse_args()
    granary = find_granary(options)
    emulators: dict[str, Command] = {"this machine": []}
    for cpu in EMULATED:
        emulators[cpu] = [
            ROOT / "tools/toolchain/debian",
            "qemu-x86_64",
            "-cpu",
            f"{cpu},check=off",
        ]
    verdicts = {}
    with TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        for case in options.cases or write_cases(Path(scratch)):
            data_set = case / "test_data_set_0"
            is_half = case.name == "f16"
            verify: Command = [granary, "verify", "--compiled", out, "--name=model", data_set]
            verify += ["--no-cache", *(["--tolerance=2e-3"] if is_half else [])]
            compile_for: Command = [
                granary,
                "compile",
                case / "model.onnx",
                "-o",
                out,
                "--no-cache",
            ]
            run([*compile_for, "--target=x86-64"])
            for cpu, emulator in emulators.items():
                title = f"{case.parent.name}/{case.name} on {cpu}"
                verdicts[title] = (
                    subprocess.call([*emulator, *verify], stdout=subprocess.DEVNULL) == 0
                )

        # This shows that the emulator does hide the newer instructions.
        run([*compile_for, "--target=x86-64-v3"])
        refusal = subprocess.run([*emulators["Nehalem"], *verify], capture_output=True, check=False)
        verdicts["a Nehalem refuses x86-64-v3"] = b"this machine lacks AVX" in refusal.stderr
    return check_requirements(verdicts)


if __name__ == "__main__":
    exit_with(main)
