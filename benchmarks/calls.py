"""Times a call from Python of a model that does almost nothing, beside ONNX Runtime's.

The engines take turns in one process, on one thread, and each figure is the fastest of the rounds.
Where the shapes change, each call has another extent than the last, as a decoder's do.
"""

import argparse
import itertools
import timeit
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import granary
import numpy as np
import onnx
import onnxruntime

from .harness.command import add_granary_options, check_requirements, exit_with, find_granary
from .harness.markdown import Row, number, print_table

ROUNDS = 15
CALLS = 2000
HEADER = ["Inputs and outputs", "Shapes", "ONNX Runtime, µs", "`Model`", "`InferenceSession`"]


def negations(count: int) -> Any:
    inputs = ", ".join(f"float[n] x{i}" for i in range(count))
    outputs = ", ".join(f"float[n] y{i}" for i in range(count))
    nodes = " ".join(f"y{i} = Neg(x{i})" for i in range(count))
    header = '<ir_version: 10, opset_import: ["": 21]>'
    return onnx.parser.parse_model(f"{header} net ({inputs}) => ({outputs}) {{ {nodes} }}")


def microseconds(calls: Sequence[Callable[[Any], object]], feeds: list[Any]) -> list[float]:
    def once(call: Callable[[Any], object]) -> float:
        turns = itertools.cycle(feeds)
        return timeit.timeit(lambda: call(next(turns)), number=CALLS) / CALLS * 1e6

    rounds = [list(map(once, calls)) for _ in range(ROUNDS)]
    return list(map(min, zip(*rounds, strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run calls", description=__doc__)
    add_granary_options(parser)
    prefix = find_granary(parser.parse_args()).parents[1]
    verdicts = {}

    def rows(path: Path) -> Iterator[Row]:
        for count, lengths in itertools.product((1, 3, 16), ([8], [8, 9])):
            onnx.save(negations(count), path)
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1
            theirs = onnxruntime.InferenceSession(path, options)
            model, session = granary.compile(path, threads=1), granary.InferenceSession(path)
            feeds = [{f"x{i}": np.ones(n, np.float32) for i in range(count)} for n in lengths]
            calls = [partial(theirs.run, None), partial(by_name, model), partial(session.run, None)]
            times = microseconds(calls, feeds)
            if len(lengths) == 1:
                verdicts[f"a call with {count} is no slower"] = max(times[1:]) <= times[0]
            yield [f"{count} each", "change" if len(lengths) > 1 else "stay", *map(number, times)]

    with TemporaryDirectory() as folder, patch("granary._program.PREFIX", prefix):
        print_table(HEADER, rows(Path(folder, "net.onnx")), text_columns=2)
    return check_requirements(verdicts)


def by_name(model: granary.Model, feed: Any) -> object:
    return model(**feed)


if __name__ == "__main__":
    exit_with(main)
