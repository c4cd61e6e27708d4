"""Compiles ONNX models to native code, and calls them.

model = granary.compile("net.onnx")
(scores,) = model(image)
"""

from ._c_interface import Cancelled, Error
from ._compile import PREFIX, compile
from ._dlpack import Tensor
from ._model import Model, Port, load

__all__ = ["PREFIX", "Cancelled", "Error", "Model", "Port", "Tensor", "compile", "load"]
