"""TVM's Relax, with its pipeline for the host's CPU. Like Granary's, its code is not tuned."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import tvm
import tvm_ffi
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

from . import Inference, Job


def host() -> Any:
    cpu = tvm.target.codegen.llvm_get_system_cpu()
    return tvm.target.Target({"kind": "llvm", "mcpu": cpu, "num-cores": os.cpu_count()})


def imported(model: Path) -> Any:
    """Imports the model into Relax, with its weights as constants."""
    return relax.transform.DecomposeOpsForInference()(from_onnx(onnx.load(model)))


def export(module: Any, job: Job) -> None:
    target = host()
    executable = tvm.compile(module, target, relax_pipeline=relax.get_default_pipeline(target))
    executable.export_library(str(job.output / "model.so"))


def prepare(job: Job) -> Callable[[], object]:
    return lambda: export(imported(job.model), job)


def load(job: Job, inputs: list[Any], threads: int) -> Inference:
    os.environ["TVM_NUM_THREADS"] = str(threads)
    library = tvm.runtime.load_module(str(job.output / "model.so"))
    main = relax.VirtualMachine(library, tvm.cpu())["main"]
    arguments = [tvm.runtime.tensor(array) for array in inputs]

    def infer() -> list[Any]:
        results = main(*arguments)
        is_single = isinstance(results, tvm_ffi.Tensor)
        return [tensor.numpy() for tensor in ([results] if is_single else results)]

    return infer


def libraries() -> list[Path]:
    return [
        *Path(tvm.__file__).parent.rglob("libtvm_runtime.so"),
        *Path(tvm_ffi.__file__).parent.rglob("libtvm_ffi.so"),
    ]
