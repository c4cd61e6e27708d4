"""Downloads and exports models. The exporters import slowly, so each is imported where used."""

import os
import subprocess
import sys
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx

from ..data_set import staged
from ..reference import Feed, open_session, outputs_of

# This holds the exports that several models share. It is relative to the folder of all models,
# which `make` sets as the working directory.
EXPORTS = Path(".exports")


def from_hub(repository: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, file))


def from_package(package: str, file: str) -> Path:
    return Path(str(distribution(package).locate_file(file)))


def folder_of(repository: str) -> str:
    """`repository` names one on the hub, or a folder that a recipe has written."""
    from huggingface_hub import snapshot_download

    return repository if Path(repository).is_dir() else str(snapshot_download(repository))


def from_optimum(repository: str, task: str, file: str = "model.onnx") -> Path:
    """Returns a file that `optimum-cli export onnx` writes. The export runs only once."""
    folder = EXPORTS / Path(repository).name
    if not folder.exists():
        from optimum.exporters.onnx import main_export

        with staged(folder) as output:
            source = folder_of(repository)
            main_export(source, output, task, library_name="transformers", do_validation=False)
    return folder / file


def from_genai(repository: str, precision: str) -> Path:
    """Returns the model that the builder of onnxruntime-genai writes for a CPU."""
    folder = EXPORTS / f"{Path(repository).name}-genai-{precision}"
    if not folder.exists():
        with staged(folder) as output:
            command = [sys.executable, "-m", "onnxruntime_genai.models.builder"]
            command += ["-i", folder_of(repository), "-p", precision, "-e", "cpu"]
            command += ["-o", str(output), "-c", str(output / "cache")]
            command += ["--extra_options", "hf_token=false"]
            # Its wheel would load the system's libstdc++ first, which may be too old for PyTorch.
            libraries = {"LD_LIBRARY_PATH": str(Path(sys.prefix, "lib"))}
            subprocess.run(command, env=os.environ | libraries, check=True)
    return folder / "model.onnx"


def written_by(tool: Callable[[Path], object]) -> Any:
    """Calls `tool` with a temporary path, and returns the ModelProto that it writes there."""
    with TemporaryDirectory() as folder:
        tool(Path(folder, "model.onnx"))
        return onnx.load(Path(folder, "model.onnx"))


def infer(model: Path, feed: Feed) -> Feed:
    return outputs_of(open_session(model, threads=1), feed)
