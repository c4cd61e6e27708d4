"""The models that benchmarks and checks run.

`catalog` lists the zoo's models, and `zoo` exports them from `architectures`. `published` makes
models as their authors publish them, and `synthetic` writes small ones as ONNX text. `real_batch`
lists the batches on which the farm is measured. `random_llama` writes a large 4-bit decoder, and
`to_gguf` converts such decoders for llama.cpp. A *case* is a folder in the layout of ONNX's model
tests: model.onnx, and data sets of inputs and outputs.
"""
