"""Exports real architectures, with seeded random weights, in the layout of ONNX's model tests.

Writes FOLDER/MODEL/model.onnx and test_data_set_K/{input,output}_N.pb. The expected outputs come
from ONNX Runtime and are checked against PyTorch. Dynamic models get a second set at another shape.
minilm_trained and minilm_int8 are downloaded instead. Exported files embed local paths: never
commit them.
"""

import argparse
import shutil
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import torch
from torch import nn

from .architectures import BUILDERS, CachedDecoder, FirstOutput, Inputs, Network, text_inputs
from .data_set import staged, write_tensors
from .reference import inputs_of, open_session, outputs_of

DOWNLOADED = {"minilm_trained": "onnx/model.onnx", "minilm_int8": "onnx/model_quantized.onnx"}
NAMES = [*BUILDERS, *DOWNLOADED]
# This holds the weights for peers that read no ONNX. They cannot use the seed, because they run
# another version of PyTorch, in which it gives other weights.
STATE_FILE = "state.pt"


def randomise(network: Network) -> None:
    """Replaces constant initial values, which exporters would merge or drop."""
    for name, parameter in network.model.named_parameters():
        if parameter.min() == parameter.max():
            is_scale = "layer_scale" in name or (parameter.ndim == 1 and name.endswith("weight"))
            if is_scale:
                parameter.uniform_(0.5, 1.5)
            else:
                parameter.normal_(std=0.05)

    # Unrelated statistics would make activations vanish or explode: measure them, then perturb.
    norms = [module for module in network.model.modules() if isinstance(module, nn.BatchNorm2d)]
    network.model.eval()
    for norm in norms:
        norm.train().momentum = 1.0
    if norms:
        network.model(*map(torch.randn_like, network.samples[0].values()))
    for norm in norms:
        norm.eval().running_var.mul_(torch.empty_like(norm.running_var).uniform_(1.0, 1.5))


def export(network: Network, path: Path) -> None:
    sample = network.samples[0]
    options: dict[str, object]
    if network.legacy_opset:
        options = {"dynamo": False, "opset_version": network.legacy_opset}
        options["dynamic_axes"] = network.dynamic_axes
    elif network.dynamic_axes:
        shapes = tuple(network.dynamic_axes[name] for name in sample)
        takes_varargs = isinstance(network.model, FirstOutput | CachedDecoder)
        options = {"dynamic_shapes": (shapes,) if takes_varargs else shapes}
    else:
        options = {}
    torch.onnx.export(
        network.model,
        tuple(sample.values()),
        path,
        input_names=list(sample),
        output_names=network.outputs,
        verbose=False,
        **options,
    )


def write_data_set(model: Path, index: int, sample: Inputs) -> list[Any]:
    """Writes the sample with ONNX Runtime's outputs for it, and returns those."""
    session = open_session(model)
    inputs = inputs_of(session, {name: tensor.numpy() for name, tensor in sample.items()})
    outputs = outputs_of(session, inputs)
    folder = model.parent / f"test_data_set_{index}"
    write_tensors(folder, "input", inputs)
    write_tensors(folder, "output", outputs)
    return list(outputs.values())


def write_seeded(network: Network, model: Path) -> None:
    with torch.no_grad():
        randomise(network)
    torch.save(network.model.state_dict(), model.with_name(STATE_FILE))
    export(network, model)
    for index, sample in enumerate(network.samples):
        outputs = write_data_set(model, index, sample)
        with torch.no_grad():
            eager = network.model(*sample.values())
        eager = eager if isinstance(eager, tuple) else [eager]
        for actual, expected in zip(outputs, eager, strict=True):
            tolerance = 1e-3 * expected.abs().max().item()
            np.testing.assert_allclose(actual, expected.numpy(), atol=tolerance, equal_nan=False)


def write_downloaded_minilm(file: str, model: Path) -> None:
    download = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", file)
    shutil.copyfile(download, model)
    sample = text_inputs(vocabulary=30_522, batch=1, length=128)
    write_data_set(model, 0, sample | {"token_type_ids": torch.randint(2, (1, 128))})


def write_case(name: str, zoo: Path) -> None:
    with staged(zoo / name) as folder:
        torch.manual_seed(0)
        if name in DOWNLOADED:
            write_downloaded_minilm(DOWNLOADED[name], folder / "model.onnx")
        else:
            write_seeded(BUILDERS[name](), folder / "model.onnx")


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run zoo", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    text = f"default: {' '.join(NAMES)}"
    parser.add_argument("models", nargs="*", default=NAMES, metavar="MODEL", help=text)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.models if name not in NAMES]:
        parser.error(f"'{unknown[0]}' is none of: {' '.join(NAMES)}")
    for name in arguments.models:
        write_case(name, arguments.folder)
        print(f"wrote {arguments.folder / name}", flush=True)


if __name__ == "__main__":
    main()
