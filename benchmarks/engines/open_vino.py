"""OpenVINO's CPU plugin, set for latency and held to float32."""

from pathlib import Path
from typing import Any

import openvino

from . import Inference, Job

LIBRARIES = ("openvino", "openvino_intel_cpu_plugin", "openvino_onnx_frontend", "tbb")


def load(job: Job, inputs: list[Any], threads: int) -> Inference:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
    }
    try:
        request = openvino.Core().compile_model(job.model, "CPU", settings).create_infer_request()
    except RuntimeError as error:
        # The message starts with the places in OpenVINO's source that it came through.
        lines = [line for line in str(error).splitlines() if line and " src/" not in line]
        raise RuntimeError(" ".join(lines)) from None
    return lambda: list(request.infer(inputs, share_inputs=True, share_outputs=True).values())


def libraries() -> list[Path]:
    folder = Path(openvino.__file__).parent / "libs"
    return [max(folder.glob(f"lib{name}.so*")) for name in LIBRARIES]
