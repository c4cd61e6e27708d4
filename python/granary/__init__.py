"""Compiles ONNX models to native code, and calls them.

model = granary.compile("net.onnx")
(scores,) = model(image)
"""

from ._c_interface import Cancelled, Error
from ._compile import PREFIX, compile
from ._context import Context
from ._dlpack import Tensor
from ._model import Model, load
from ._ports import Port

__all__ = ["PREFIX", "Cancelled", "Context", "Error", "Model", "Port", "Tensor", "compile", "load"]
