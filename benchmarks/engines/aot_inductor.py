"""PyTorch's AOTInductor, with frozen weights. It reads no ONNX, so it gets the zoo's own module."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch._inductor
from torch import nn

from ..models.architectures import BUILDERS
from ..models.variants import RETRAINED_SCALE
from ..models.zoo import STATE_FILE
from . import Inference, Job

SETTINGS = {"freezing": True, "cpp.dynamic_threads": True}


def apply_change(model: nn.Module, change: str) -> None:
    if change == "retrained":
        for parameter in model.parameters():
            parameter.mul_(RETRAINED_SCALE)
    elif change == "edited":
        layers = [each for each in model.modules() if isinstance(each, nn.Conv2d | nn.Linear)]
        layers[len(layers) // 2].register_forward_hook(lambda _, __, result: result.tanh())


def prepare(job: Job) -> Callable[[], object]:
    if job.case.name not in BUILDERS:
        raise ValueError("the model is published only as ONNX")
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(job.cache)
    torch.set_grad_enabled(False)
    network = BUILDERS[job.case.name]()
    network.model.eval().load_state_dict(torch.load(job.case / STATE_FILE))
    apply_change(network.model, job.change)
    return lambda: torch._inductor.aoti_compile_and_package(
        torch.export.export(network.model, tuple(network.samples[0].values())),
        package_path=str(job.output / "model.pt2"),
        inductor_configs=SETTINGS,
    )


def load(job: Job, inputs: list[Any], threads: int) -> Inference:
    torch.set_num_threads(threads)
    # Load it as a C++ program would: aoti_load_package first spends seconds probing the compiler.
    package = str(job.output / "model.pt2")
    loader = torch._C._aoti.AOTIModelPackageLoader(package, "model", False, 1, -1)
    arguments = [torch.tensor(array) for array in inputs]
    return lambda: [tensor.numpy() for tensor in loader.run(arguments)]


def libraries() -> list[Path]:
    folder = Path(torch.__file__).parent / "lib"
    return [folder / "libtorch_cpu.so", folder / "libc10.so"]
