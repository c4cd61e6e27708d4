"""Models of the zoo, with weights that repeat so that they compress."""

import argparse
from functools import partial

import numpy as np
import onnx
from onnx import numpy_helper

from benchmarks.models.catalog import fill_zoo
from benchmarks.models.data_set import read_tensors

from .case import PERIOD, TOLERANCES, Case, Makers, Sample, reference_outputs

# With every factor rounded to tf32, ONNX Runtime's own outputs move by up to 9e-4.
TOLERANCE = {"f32": TOLERANCES["f32"], "tf32": 4e-3}


def make_case(options: argparse.Namespace, name: str, precision: str) -> Case:
    zoo = fill_zoo(options, [name])
    model = onnx.load(zoo / name / "model.onnx")
    random = np.random.default_rng(0)
    for tensor in model.graph.initializer:
        old = numpy_helper.to_array(tensor)
        if old.dtype == np.float32 and old.size > PERIOD:
            tensor.raw_data = np.resize(random.choice(old.reshape(-1), PERIOD), old.shape).tobytes()
    inputs = read_tensors(zoo / name / "test_data_set_0", "input")
    sample = Sample(inputs, reference_outputs(model, inputs))
    return Case(model, [sample], TOLERANCE[precision], precision)


def whole_models(options: argparse.Namespace) -> Makers:
    return {
        f"time/{name}/{precision}": partial(make_case, options, name, precision)
        for name in ("resnet50", "bert_base")
        for precision in TOLERANCE
    }
