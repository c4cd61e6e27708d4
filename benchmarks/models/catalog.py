"""Names the zoo's models, and makes the missing ones on demand.

This module imports only the standard library: `zoo` and `variants` run in processes of their own.
"""

import argparse
from pathlib import Path

from ..harness.command import ROOT, run_setup
from ..harness.process import python_module, run

FLOAT_MODELS = [
    "resnet18",
    "resnet18_legacy",
    "resnet50",
    "resnet101",
    "mobilenet_v2",
    "vit_b_16",
    "bert_base",
    "bert_base_legacy",
    "minilm",
    "minilm_trained",
    "distilgpt2",
    "llama_small",
    "lstm_tagger",
]
QUANTISED_MODELS = ["minilm_int8"]
# The other float models repeat an architecture.
MEASURED_MODELS = [name for name in FLOAT_MODELS if name != "resnet101" and "legacy" not in name]

# The largest error allowed in an element, as a fraction of the largest expected output.
TOLERANCE = 1e-4
# The relative Euclidean error allowed in a quantised model, where a difference in the last bit can
# move an activation by a whole step. ONNX Runtime itself is 0.15 from its own outputs once the
# shapes are fixed, and 0.2 from those of the float model.
QUANTISED_TOLERANCE = 0.2


def add_zoo_option(parser: argparse.ArgumentParser) -> None:
    text = "a folder of exported models; missing ones are added to it"
    parser.add_argument("--zoo", type=Path, help=text)


def add_model_arguments(parser: argparse.ArgumentParser, default: list[str]) -> None:
    """Adds --zoo, and the names of the models to run."""
    text = f"default: {' '.join(default)}"
    parser.add_argument("models", nargs="*", default=default, metavar="MODEL", help=text)
    add_zoo_option(parser)


def fill_zoo(arguments: argparse.Namespace, models: list[str]) -> Path:
    """Returns the zoo that --zoo or --work names, after making those of `models` that it lacks."""
    zoo: Path = arguments.zoo or arguments.work / "zoo"
    if missing := [name for name in models if not (zoo / name).exists()]:
        run_setup([ROOT / "benchmarks/run", "zoo", zoo, *missing])
    return zoo


def fixed_shape_copy(case: Path, change: str, scratch: Path) -> Path:
    """Returns the model with fixed shapes and a change from `variants`. It is written only once."""
    model = scratch / change / "model.onnx"
    if not model.exists():
        model.parent.mkdir()
        run(python_module("benchmarks.models.variants", case, change, model))
        run(["sync"])
    return model
