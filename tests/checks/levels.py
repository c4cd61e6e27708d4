"""Compiles models for x86-64, and verifies them here, as a Haswell, and as a Nehalem without AVX.

By default the models are small products and convolutions of floats and of quantised weights.
"""

import argparse
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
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
from benchmarks.models.reference import open_session, outputs_of

EMULATED = ("Haswell", "Nehalem")

# Each has its nodes, and the type and shape of its input x and of its weights. No extent fills a panel.
MODELS: dict[str, tuple[str, dict[str, tuple[str, list[int]]]]] = {
    "convolutions": (
        "t = Conv<pads = [1, 1, 1, 1]>(x, v) y = Conv<strides = [2, 2]>(t, w)",
        {"x": ("f4", [1, 33, 18, 18]), "v": ("f4", [70, 33, 3, 3]), "w": ("f4", [19, 70, 2, 2])},
    ),
    "attention": (
        "k = MatMul(x, v) t = Attention(x, k, k) y = MatMul(t, w)",
        {"x": ("f4", [1, 2, 21, 24]), "v": ("f4", [24, 24]), "w": ("f4", [24, 75])},
    ),
    "four_bits": (
        "y = com.microsoft.MatMulNBits<K = 96, N = 77, bits = 4, block_size = 32>(x, w, scales)",
        {"x": ("f4", [5, 96]), "w": ("u1", [77, 3, 16]), "scales": ("f4", [231])},
    ),
    "integers": ("y = MatMulInteger(x, w)", {"x": ("u1", [67, 45]), "w": ("i1", [45, 131])}),
    "integer_convolution": (
        "y = ConvInteger(x, w)",
        {"x": ("u1", [2, 7, 9, 9]), "w": ("u1", [21, 7, 3, 3])},
    ),
}


def write_case(folder: Path) -> Path:
    nodes, tensors = MODELS[folder.name]
    random = np.random.default_rng(0)
    # Seven bits keep ONNX Runtime exact on processors without VNNI.
    scales = {"f4": 1 / 64, "u1": 3, "i1": 1}
    arrays = {
        name: (random.integers(-63, 64, shape) * scales[dtype]).astype(dtype)
        for name, (dtype, shape) in tensors.items()
    }
    x = arrays.pop("x")
    element = "float" if x.dtype == np.float32 else "uint8"
    model = onnx.parser.parse_model(
        '<ir_version: 11, opset_import: ["": 23, "com.microsoft": 1]>'
        f"model ({element}{list(x.shape)} x) => (y) {{ {nodes} }}"
    )
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(w, name) for name, w in arrays.items()
    )
    folder.mkdir()
    onnx.save(model, folder / "model.onnx")
    write_tensors(folder / "test_data_set_0", "input", {"x": x})
    outputs = outputs_of(open_session(folder / "model.onnx"), {"x": x})
    write_tensors(folder / "test_data_set_0", "output", outputs)
    return folder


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
        for case in options.cases or [write_case(Path(scratch, name)) for name in MODELS]:
            data_set = case / "test_data_set_0"
            verify: Command = [granary, "verify", "--compiled", out, "--name=model", data_set]
            verify.append("--no-cache")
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
                title = f"{case.name} on {cpu}"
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
