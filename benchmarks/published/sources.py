"""Where models come from. The exporters are slow to import, so each is imported where it is used."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
from huggingface_hub import hf_hub_download, snapshot_download

from ..engines.onnx_runtime import open_session
from .recipe import Feed

# What several models share. A model is made with the folder of all models as the working one.
EXPORTS = Path(".exports")


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """The folder appears only once it is whole, so interrupted work is not taken for done."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder.parent) as staging:
        partial = Path(staging, folder.name)
        partial.mkdir()
        yield partial
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)


def from_hub(repository: str, file: str) -> Path:
    return Path(hf_hub_download(repository, file))


def from_package(package: str, file: str) -> Path:
    return Path(str(distribution(package).locate_file(file)))


def from_optimum(repository: str, task: str, file: str = "model.onnx") -> Path:
    """What `optimum-cli export onnx` writes."""
    folder = EXPORTS / Path(repository).name
    if not folder.exists():
        from optimum.exporters.onnx import main_export

        with staged(folder) as output:
            source = snapshot_download(repository)
            main_export(source, output, task, library_name="transformers", do_validation=False)
    return folder / file


def from_genai(repository: str, precision: str) -> Path:
    """What the model builder of onnxruntime-genai writes for a CPU."""
    folder = EXPORTS / f"{Path(repository).name}-genai-{precision}"
    if not folder.exists():
        with staged(folder) as output:
            command = [sys.executable, "-m", "onnxruntime_genai.models.builder"]
            command += ["-i", snapshot_download(repository), "-p", precision, "-e", "cpu"]
            command += ["-o", str(output), "-c", str(output / "cache")]
            command += ["--extra_options", "hf_token=false"]
            # Its wheel would load the system's libstdc++ first, which may be too old for PyTorch.
            libraries = {"LD_LIBRARY_PATH": str(Path(sys.prefix, "lib"))}
            subprocess.run(command, env=os.environ | libraries, check=True)
    return folder / "model.onnx"


def written_by(tool: Callable[[Path], object]) -> Any:
    """The model that a tool writes to the path that it is given."""
    with TemporaryDirectory() as folder:
        tool(Path(folder, "model.onnx"))
        return onnx.load(Path(folder, "model.onnx"))


def inputs_of(session: Any, feed: Feed) -> Feed:
    return {port.name: feed[port.name] for port in session.get_inputs()}


def outputs_of(session: Any, feed: Feed) -> Feed:
    names = [port.name for port in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs_of(session, feed)), strict=True))


def infer(model: Path, feed: Feed) -> Feed:
    return outputs_of(open_session(model, threads=1), feed)
