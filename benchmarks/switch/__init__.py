"""Other people's libraries, on ONNX Runtime and with `granary.replace_onnxruntime()`."""
