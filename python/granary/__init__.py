"""Compiles ONNX models to native code, and calls them.

model = granary.compile("net.onnx")
(scores,) = model(image)
"""

from ._c_interface import Cancelled, Error
from ._compile import Finding, check, compile
from ._context import Context
from ._dlpack import Tensor
from ._load import load
from ._model import Model
from ._ports import Outputs, Port
from ._program import PREFIX
from ._replace import replace_onnxruntime
from ._session import InferenceSession
from ._session_options import SessionOptions
from ._verify import verify

__all__ = [
    "PREFIX",
    "Cancelled",
    "Context",
    "Error",
    "Finding",
    "InferenceSession",
    "Model",
    "Outputs",
    "Port",
    "SessionOptions",
    "Tensor",
    "check",
    "compile",
    "load",
    "replace_onnxruntime",
    "verify",
]


def __getattr__(name: str) -> str:
    # Finding the version takes longer than the rest of the import, so it waits until it is wanted.
    if name != "__version__":
        raise AttributeError(f"module 'granary' has no attribute {name!r}")
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version("granary")
    except PackageNotFoundError:
        raise AttributeError("granary has no __version__ until it is installed") from None
