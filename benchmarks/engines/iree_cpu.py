"""IREE's LLVM back end for the host's CPU, at O3 and with data tiling."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import iree.runtime

from ..harness.process import run
from . import Inference, Job

PROGRAMS = Path(sys.executable).parent
STACK_BYTES = 1 << 20  # Attention needs more than the default.
FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    "--iree-opt-data-tiling",
    f"--iree-llvmcpu-stack-allocation-limit={STACK_BYTES}",
]


def prepare(job: Job) -> Callable[[], object]:
    def build() -> None:
        imported = job.cache / "model.mlir"
        # Otherwise the importer loads the system's C++ library, which is too old for ONNX.
        libraries = f"LD_LIBRARY_PATH={PROGRAMS.parent}/lib"
        run(["env", libraries, PROGRAMS / "iree-import-onnx", job.model, "-o", imported])
        run([PROGRAMS / "iree-compile", imported, *FLAGS, "-o", job.output / "model.vmfb"])

    return build


def load(job: Job, inputs: list[Any], threads: int) -> Inference:
    iree.runtime.flags.parse_flags(
        f"--task_topology_group_count={threads}", f"--task_worker_stack_size={2 * STACK_BYTES}"
    )
    driver = "local-sync" if threads == 1 else "local-task"
    module = iree.runtime.load_vm_flatbuffer_file(str(job.output / "model.vmfb"), driver=driver)
    # The entry point is named after the graph.
    main = module[module.vm_module.function_names[1]]

    def infer() -> list[Any]:
        results = main(*inputs)
        return [array.to_host() for array in (results if isinstance(results, tuple) else [results])]

    return infer


def libraries() -> list[Path]:
    return list(Path(iree.runtime.__file__).parent.parent.glob("_runtime_libs/_runtime*.so"))
