"""Models of the zoo, with weights that repeat so that they compress."""

import argparse
from functools import partial

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime.transformers.float16 import convert_float_to_float16

from benchmarks.models.catalog import fill_zoo
from benchmarks.models.data_set import read_tensors

from .case import PERIOD, TOLERANCES, Case, Makers, Sample, reference_outputs

# With every factor rounded to tf32, ONNX Runtime's own outputs move by up to 9e-4. In f16 every
# layer's result is rounded too, and BERT has about a hundred in sequence.
TOLERANCE = {"f32": TOLERANCES["f32"], "tf32": 4e-3, "f16": 10 * TOLERANCES["f16"]}
PEERS = {"resnet50": "PyTorch", "bert_base": "PyTorch", "llama_small": "-"}


def make_case(options: argparse.Namespace, name: str, kind: str) -> Case:
    zoo = fill_zoo(options, [name])
    model = onnx.load(zoo / name / "model.onnx")
    random = np.random.default_rng(0)
    for tensor in model.graph.initializer:
        old = numpy_helper.to_array(tensor)
        if old.dtype == np.float32 and old.size > PERIOD:
            tensor.raw_data = np.resize(random.choice(old.reshape(-1), PERIOD), old.shape).tobytes()
    # A decoder's last data set is one step.
    data_sets = sorted((zoo / name).glob("test_data_set_*"))
    inputs = [read_tensors(folder, "input") for folder in data_sets]
    samples = [Sample(each, reference_outputs(model, each)) for each in inputs]
    if kind == "f16":
        model = convert_float_to_float16(model, keep_io_types=True)
    return Case(model, samples, TOLERANCE[kind], "tf32" if kind == "tf32" else "f32", PEERS[name])


def whole_models(options: argparse.Namespace) -> Makers:
    return {
        f"time/{name}/{kind}": partial(make_case, options, name, kind)
        for name in PEERS
        for kind in TOLERANCE
    }
