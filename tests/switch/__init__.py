"""Tests of the Python package that need ONNX Runtime or ONNX beside it."""
