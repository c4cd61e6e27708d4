"""Times every family of operators beside ONNX Runtime, at a usual size and at ten times that.

Each case is a model of one node. Both engines run in this process, alternately and on one thread,
and each figure is the fastest run. Products and convolutions of integers are left out.
"""

import argparse
import ctypes
import math
import time
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from granary._arguments import Arguments
from granary._c_interface import CPort, Handle, Library, open_private_copy

from .harness.command import add_granary_options, check_requirements, exit_with, find_granary
from .harness.markdown import number, print_table
from .harness.process import CommandError, run
from .models.data_set import relative_error
from .models.reference import open_session
from .models.single_nodes import CASES

SIZES = (1, 10)
MIN_ROUNDS = 3
MIN_SECONDS = 0.1
TOLERANCE = 1e-4
# ONNX Runtime computes the angles of a transform in f32, so its error grows with the length.
SIGNAL_TOLERANCE = 2e-2


def limit_of(case: str) -> float:
    """Returns the most that Granary's time may be, as a multiple of ONNX Runtime's."""
    return 1.5 if case.startswith(("top_k", "nms")) else 2


def agree(case: str, ours: list[Any], theirs: list[Any]) -> bool:
    if case.startswith("random"):  # The generators differ.
        return [(y.shape, y.dtype) for y in ours] == [(y.shape, y.dtype) for y in theirs]
    tolerance = SIGNAL_TOLERANCE if case.startswith(("dft", "stft")) else TOLERANCE
    return len(ours) == len(theirs) and all(
        relative_error([a], [b]) <= tolerance if b.dtype.kind == "f" else np.array_equal(a, b)
        for a, b in zip(ours, theirs, strict=True)
    )


def load(folder: Path, inputs: list[Any]) -> tuple[Callable[[], object], list[Any]]:
    """Returns a call that runs the compiled model, and the outputs of one run."""
    path = folder / "libmodel.so"
    library = Library(open_private_copy(path.read_bytes(), path), c_prefix="model")
    weights = Handle(library, "load", "unload", bytes(folder / "model.weights"))
    pool = Handle(library, "create_pool", "destroy_pool", 1)
    context = Handle(library, "create_context", "destroy_context", weights, pool)
    sources = Arguments(len(inputs))
    sources.take(inputs)
    ports = ctypes.POINTER(CPort)()
    infer = library.bind("run_in_context", context, *sources.for_c, ctypes.byref(ports))
    infer()
    return infer, [
        np.frombuffer(ctypes.string_at(port.tensor.data, port.bytes), port.tensor.dtype()).reshape(
            port.tensor.extents()
        )
        for port in ports[: len(library.ports("output"))]
    ]


def fastest_ms(*calls: Callable[[], object]) -> list[float]:
    """Each call runs twice in a round, so that once it finds its own data in the caches."""
    best = [math.inf] * len(calls)
    rounds, deadline = 0, time.perf_counter() + MIN_SECONDS
    while rounds < MIN_ROUNDS or time.perf_counter() < deadline:
        for index, call in enumerate(calls):
            for _ in range(2):
                start = time.perf_counter()
                call()
                seconds = time.perf_counter() - start
                best[index] = min(best[index], seconds * 1000)
                if seconds > MIN_SECONDS / 10:  # The caches no longer matter.
                    break
        rounds += 1
    return best


def measure(granary: Path, arguments: argparse.Namespace, case: str, size: int) -> list[float]:
    """Returns the milliseconds of Granary and of ONNX Runtime."""
    node = CASES[case](size)
    with TemporaryDirectory(dir=arguments.work) as scratch:
        folder = Path(scratch).absolute()
        onnx.save(node.model, folder / "model.onnx")
        flags = [f"--target={arguments.target}", f"--cache={folder.parent / 'operators_store'}"]
        run([granary, "compile", "model.onnx", "-o", ".", "--name=model", *flags], folder)
        session = open_session(folder / "model.onnx", threads=1)
        infer, outputs = load(folder, list(node.feed.values()))
        if not agree(case, outputs, session.run(None, node.feed)):
            raise CommandError("the engines' outputs differ")
        return fastest_ms(infer, lambda: session.run(None, node.feed))


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run operators", description=__doc__)
    text = f"names or patterns such as 'top_k*'; by default all of: {', '.join(CASES)}"
    parser.add_argument("cases", nargs="*", metavar="CASE", default=["*"], help=text)
    parser.add_argument("--target", default="native", help="default: native")
    add_granary_options(parser)
    arguments = parser.parse_args()
    for pattern in arguments.cases:
        if not any(fnmatchcase(case, pattern) for case in CASES):
            parser.error(f"there is no case '{pattern}'")
    cases = [case for case in CASES if any(fnmatchcase(case, each) for each in arguments.cases)]
    granary = find_granary(arguments)

    ratios: list[float] = []
    failures: list[str] = []

    def rows() -> Iterator[list[str]]:
        for case in cases:
            cells = [case]
            for size in SIZES:
                try:
                    ours, theirs = measure(granary, arguments, case, size)
                except CommandError as error:
                    failures.append(f"{case} at size {size}: {error}")
                    cells += ["", "", "failed"]
                    continue
                ratios.append(ours / theirs)
                if ratios[-1] > limit_of(case):
                    failures.append(f"{case} at size {size}: the ratio is above {limit_of(case)}")
                cells += map(number, (ours, theirs, ratios[-1]))
            yield cells

    columns = ["Granary, ms", "ONNX Runtime, ms", "Ratio"]
    print_table(["Case", *columns, *(f"Ten times: {column}" for column in columns)], rows())
    if ratios:
        print(f"The geometric mean of {len(ratios)} ratios is {np.exp(np.log(ratios).mean()):.2f}.")
    return check_requirements(
        dict.fromkeys(failures, False) or {"every case is right, and within its limit": True}
    )


if __name__ == "__main__":
    exit_with(main)
