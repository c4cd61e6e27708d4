"""Measures the memory of attention over a long sequence: how far the resident set grows at its peak,
besides the inputs and the output. The exit status is 1 if that is above 50 MB, or a result is wrong.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx

from .engines import Job, granary
from .engines.client import engine_process
from .harness.command import (
    add_granary_options,
    check_requirements,
    exit_with,
    find_granary,
    positive,
)
from .harness.markdown import number, print_table
from .harness.process import CommandError
from .models.catalog import TOLERANCE
from .models.data_set import read_tensors, relative_error, write_tensors

HEADS, WIDTH = 2, 64
THREADS = 2  # Each has working memory of its own.
CHECKED_ROWS = 16
MAX_MB = 50

# The nodes of each form, and whether it is causal.
FORMS = {
    "`Attention`": ("y = Attention(q, k, v)", False),
    "`Attention`, causal": ("y = Attention <is_causal = 1> (q, k, v)", True),
    "Spelled out": (
        f"""t = Transpose <perm = [0, 1, 3, 2]> (k) s = MatMul(q, t)
        c = Constant <value_float = {WIDTH**-0.5}> () z = Mul(s, c) p = Softmax(z) y = MatMul(p, v)""",
        False,
    ),
}


def write_model(nodes: str, path: Path) -> None:
    tensor = f"float[1, {HEADS}, length, {WIDTH}]"
    header = '<ir_version: 11, opset_import: ["" : 23]>'
    graph = f"net ({tensor} q, {tensor} k, {tensor} v) => ({tensor} y) {{ {nodes} }}"
    onnx.save(onnx.parser.parse_model(f"{header} {graph}"), path)


def attend(rows: Any, q: Any, k: Any, v: Any, *, is_causal: bool) -> Any:
    """Computes only these rows of the result, in float64."""
    scores = q[:, :, rows].astype(np.float64) @ k.swapaxes(2, 3) * WIDTH**-0.5
    if is_causal:
        scores[:, :, np.arange(k.shape[2]) > rows[:, None]] = -np.inf
    weights = np.exp(scores - scores.max(axis=3, keepdims=True))
    return weights / weights.sum(axis=3, keepdims=True) @ v


def measure(form: str, length: int, case: Path) -> tuple[float, float]:
    """Returns the MB and the ms of loading the model and running it once."""
    nodes, is_causal = FORMS[form]
    inputs = np.random.default_rng(0).standard_normal((3, 1, HEADS, length, WIDTH), np.float32)
    write_tensors(case / "test_data_set_0", "input", dict(zip("qkv", inputs, strict=True)))
    results = case / "results"
    job = Job(case, "none", case / "model.onnx", case / "output", case / "cache", results=results)
    write_model(nodes, job.model)
    granary.prepare(job)()
    with engine_process("granary", job, str(THREADS)) as process:
        figures = process.answer()
    (output,) = read_tensors(results, "output")
    rows = np.linspace(0, length - 1, CHECKED_ROWS).astype(int)
    error = relative_error([output[:, :, rows]], [attend(rows, *inputs, is_causal=is_causal)])
    if error > TOLERANCE:
        raise CommandError(f"{form}: the output is off by {error:.1e}")
    return figures["peak_mb"] - output.nbytes / 1e6, figures["first_ms"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run attention", description=__doc__)
    add_granary_options(parser)
    parser.add_argument("--length", type=positive, default=16_384, help="default: 16384")
    arguments = parser.parse_args()
    os.environ["GRANARY"] = str(find_granary(arguments))

    results = {}
    for form in FORMS:
        with TemporaryDirectory(dir=arguments.work) as scratch:
            results[form] = measure(form, arguments.length, Path(scratch))
    title = f"{HEADS} heads of {WIDTH} over {arguments.length:,} positions, on {THREADS} threads"
    rows = ([form, *map(number, figures)] for form, figures in results.items())
    print_table(["Form", "Working memory, MB", "Time, ms"], rows, title=title)
    most = max(megabytes for megabytes, _ in results.values())
    return check_requirements({f"attention needs at most {MAX_MB} MB": most <= MAX_MB})


if __name__ == "__main__":
    exit_with(main)
