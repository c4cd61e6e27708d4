"""Exports real architectures, with seeded random weights, in the layout of ONNX's model tests.

Usage: python -m benchmark.zoo OUT_DIR [NAME...]

Writes OUT_DIR/NAME/model.onnx and test_data_set_K/{input,output}_N.pb. The expected outputs come
from ONNX Runtime and are checked against PyTorch. Dynamic models get a second set at another shape.
minilm_trained and minilm_int8 are downloaded instead. Exported files embed local paths: never
commit them.
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import huggingface_hub
import numpy as np
import torch
from torch import nn

from .architectures import BUILDERS, CachedDecoder, Case, FirstOutput, Inputs, text_inputs
from .data_set import write_tensors
from .engines.onnx_runtime import open_session

PUBLISHED = {"minilm_trained": "onnx/model.onnx", "minilm_int8": "onnx/model_quantized.onnx"}
NAMES = [*BUILDERS, *PUBLISHED]
# The weights for peers that read no ONNX. One seed gives different ones in different PyTorches.
STATE_FILE = "state.pt"


def randomise(case: Case) -> None:
    """Replaces constant initial values, which exporters would merge or drop."""
    for name, parameter in case.model.named_parameters():
        if parameter.min() == parameter.max():
            is_scale = "layer_scale" in name or (parameter.ndim == 1 and name.endswith("weight"))
            if is_scale:
                parameter.uniform_(0.5, 1.5)
            else:
                parameter.normal_(std=0.05)

    # Unrelated statistics would make activations vanish or explode: measure them, then perturb.
    norms = [module for module in case.model.modules() if isinstance(module, nn.BatchNorm2d)]
    case.model.eval()
    for norm in norms:
        norm.train().momentum = 1.0
    if norms:
        case.model(*map(torch.randn_like, case.samples[0].values()))
    for norm in norms:
        norm.eval().running_var.mul_(torch.empty_like(norm.running_var).uniform_(1.0, 1.5))


def export(case: Case, path: Path) -> None:
    sample = case.samples[0]
    options: dict[str, object]
    if case.legacy_opset:
        options = {"dynamo": False, "opset_version": case.legacy_opset}
        options["dynamic_axes"] = case.dynamic_axes
    elif case.dynamic_axes:
        shapes = tuple(case.dynamic_axes[name] for name in sample)
        takes_varargs = isinstance(case.model, FirstOutput | CachedDecoder)
        options = {"dynamic_shapes": (shapes,) if takes_varargs else shapes}
    else:
        options = {}
    torch.onnx.export(
        case.model,
        tuple(sample.values()),
        path,
        input_names=list(sample),
        output_names=case.outputs,
        verbose=False,
        **options,
    )


def write_data_set(model: Path, index: int, sample: Inputs) -> list[Any]:
    """Returns the outputs."""
    session = open_session(model)
    inputs = {value.name: sample[value.name].numpy() for value in session.get_inputs()}
    names = [value.name for value in session.get_outputs()]
    outputs = dict(zip(names, session.run(names, inputs), strict=True))
    folder = model.parent / f"test_data_set_{index}"
    write_tensors(folder, "input", inputs)
    write_tensors(folder, "output", outputs)
    return list(outputs.values())


def write_seeded(case: Case, model: Path) -> None:
    with torch.no_grad():
        randomise(case)
    torch.save(case.model.state_dict(), model.with_name(STATE_FILE))
    export(case, model)
    for index, sample in enumerate(case.samples):
        outputs = write_data_set(model, index, sample)
        with torch.no_grad():
            eager = case.model(*sample.values())
        eager = eager if isinstance(eager, tuple) else [eager]
        for actual, expected in zip(outputs, eager, strict=True):
            tolerance = 1e-3 * expected.abs().max().item()
            np.testing.assert_allclose(actual, expected.numpy(), atol=tolerance, equal_nan=False)


def write_published_minilm(file: str, model: Path) -> None:
    download = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", file)
    shutil.copyfile(download, model)
    sample = text_inputs(vocabulary=30_522, batch=1, length=128)
    write_data_set(model, 0, sample | {"token_type_ids": torch.randint(2, (1, 128))})


def write_case(name: str, zoo: Path) -> None:
    """The folder appears only once it is whole, so an interrupted export is not taken for done."""
    zoo.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=zoo) as staging:
        model = Path(staging, name, "model.onnx")
        model.parent.mkdir()
        torch.manual_seed(0)
        if name in PUBLISHED:
            write_published_minilm(PUBLISHED[name], model)
        else:
            write_seeded(BUILDERS[name](), model)
        shutil.rmtree(zoo / name, ignore_errors=True)
        model.parent.rename(zoo / name)


def main(arguments: list[str]) -> None:
    if not arguments or arguments[0].startswith("-"):
        sys.exit(__doc__)
    if unknown := [name for name in arguments[1:] if name not in NAMES]:
        sys.exit(f"error: '{unknown[0]}' is none of: {' '.join(NAMES)}")
    for name in arguments[1:] or NAMES:
        write_case(name, Path(arguments[0]))
        print(f"wrote {Path(arguments[0], name)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
