"""Holds a model's x86-64-v3 code, on one thread, against this machine's AVX2 peak."""

import argparse
import math
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from .process import Command, run
from .program import add_granary_option, add_zoo_options, exit_with, fill_zoo, find_granary

ROUNDS = 15


def nominal_operations(model: Path) -> int:
    """Twice the multiply-adds of its Conv and Gemm nodes, done directly."""
    graph = onnx.shape_inference.infer_shapes(onnx.load(model)).graph
    weights = {tensor.name: math.prod(tensor.dims) for tensor in graph.initializer}
    shapes = {
        value.name: [dimension.dim_value for dimension in value.type.tensor_type.shape.dim]
        for value in (*graph.value_info, *graph.output)
    }
    return sum(
        2 * weights[node.input[1]] * math.prod(shape) // shape[1]
        for node in graph.node
        if node.op_type in ("Conv", "Gemm") and (shape := shapes[node.output[0]])
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench_peak", description=__doc__)
    parser.add_argument("model", nargs="?", default="resnet50", help="default: resnet50")
    add_granary_option(parser)
    add_zoo_options(parser)
    arguments = parser.parse_args()
    work: Path = arguments.work
    case: Path = (arguments.zoo or work / "zoo") / arguments.model
    work.mkdir(parents=True, exist_ok=True)
    fill_zoo(case.parent, [case.name])
    granary = find_granary(arguments.granary, work)
    operations = nominal_operations(case / "model.onnx")

    with TemporaryDirectory(dir=work) as scratch:
        loop, out = Path(scratch, "peak"), Path(scratch, "out")
        run(["g++", "-std=c++23", "-O2", "-mavx2", Path(__file__).with_suffix(".cc"), "-o", loop])
        flags = ["--target=x86-64-v3", f"--cache={scratch}/store"]
        run([granary, "compile", case / "model.onnx", "-o", out, *flags])
        infer: Command = [granary, "run", out, "--inputs", case / "test_data_set_0"]
        infer += ["--outputs", Path(scratch, "results"), "--threads=1", "--repeat=3"]
        rounds = [
            (float(run([loop]).output), operations / run(infer).figure("median_ms") / 1e6)
            for _ in range(ROUNDS)
        ]
    peak, rate = map(statistics.median, zip(*rounds, strict=True))
    print(f"{case.name}: {rate:.1f} GFLOP/s, which is {rate / peak:.0%} of the peak of {peak:.1f}")
    return 0


if __name__ == "__main__":
    exit_with(main)
