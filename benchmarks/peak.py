"""Compares the speed of a model's x86-64-v3 code, on one thread, with this machine's AVX2 peak."""

import argparse
import math
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from .harness.command import add_granary_options, exit_with, find_granary, processor_name
from .harness.markdown import print_table
from .harness.process import Command, run
from .models.catalog import add_zoo_option, fill_zoo

ROUNDS = 15
PEAK_SOURCE = Path(__file__).parent / "programs/peak.cc"


def nominal_operations(model: Path) -> int:
    """Counts two operations for each multiply-add of the Conv and Gemm nodes, without Winograd."""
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
    parser = argparse.ArgumentParser(prog="benchmarks/run peak", description=__doc__)
    parser.add_argument("model", nargs="?", default="resnet50", help="default: resnet50")
    add_granary_options(parser)
    add_zoo_option(parser)
    arguments = parser.parse_args()
    case = fill_zoo(arguments, [arguments.model]) / arguments.model
    granary = find_granary(arguments)
    operations = nominal_operations(case / "model.onnx")

    with TemporaryDirectory(dir=arguments.work) as scratch:
        loop, out = Path(scratch, "peak"), Path(scratch, "out")
        run(["g++", "-std=c++23", "-O2", "-mavx2", PEAK_SOURCE, "-o", loop])
        flags = ["--target=x86-64-v3", f"--cache={scratch}/store"]
        run([granary, "compile", case / "model.onnx", "-o", out, *flags])
        infer: Command = [granary, "run", out, "--inputs", case / "test_data_set_0"]
        infer += ["--outputs", Path(scratch, "results"), "--threads=1", "--repeat=3"]
        rounds = [
            (float(run([loop]).output), operations / run(infer).figure("median_ms") / 1e6)
            for _ in range(ROUNDS)
        ]
    peak, rate = map(statistics.median, zip(*rounds, strict=True))
    row = [processor_name(), f"{rate:.0f}", f"{peak:.0f}", f"{rate / peak:.0%}"]
    print_table(["Processor", "GFLOP/s", "Peak", "Share"], [row])
    return 0


if __name__ == "__main__":
    exit_with(main)
