"""Writes model.onnxtxt with seeded weights, an input, and the output that ONNX Runtime gives.

Usage: "$(tools/toolchain/prefix bench)/bin/python" examples/tiny_cnn/generate.py
"""

import textwrap
from pathlib import Path

import numpy as np
import onnx.parser
import onnxruntime

IMAGE_SHAPE = (1, 3, 16, 16)

# Each weight's shape, and the range that its values are drawn from.
WEIGHTS = {
    "stem_filters": ((8, 3, 3, 3), -0.5, 0.5),
    "scale": ((8,), 0.5, 1.5),
    "shift": ((8,), -0.5, 0.5),
    "mean": ((8,), -0.5, 0.5),
    "variance": ((8,), 0.5, 1.5),
    "block_filters": ((8, 8, 3, 3), -0.2, 0.2),
    "block_bias": ((8,), -0.5, 0.5),
    "head_matrix": ((10, 8), -0.3, 0.3),
    "head_bias": ((10,), -0.5, 0.5),
}

TEMPLATE = """\
# A residual network in ONNX's text format, written by generate.py. Its weights are random.
<ir_version: 8, opset_import: ["" : 18]>
tiny_cnn (float{image_shape} image) => (float[1, 10] probabilities)
<
{weights}
>
{{
  stem = Conv <pads = [1, 1, 1, 1]> (image, stem_filters)
  normalized = BatchNormalization (stem, scale, shift, mean, variance)
  rectified = Relu (normalized)
  pooled = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (rectified)
  branch = Conv <pads = [1, 1, 1, 1]> (pooled, block_filters, block_bias)
  sum = Add (branch, pooled)
  block = Relu (sum)
  averages = GlobalAveragePool (block)
  features = Flatten (averages)
  logits = Gemm <transB = 1> (features, head_matrix, head_bias)
  probabilities = Softmax (logits)
}}
"""


def model_text(random: np.random.Generator) -> str:
    declarations = []
    for name, (shape, low, high) in WEIGHTS.items():
        values = ", ".join(f"{value:.2f}" for value in random.uniform(low, high, shape).flat)
        declaration = f"float{list(shape)} {name} = {{{values}}}"
        declarations.append(
            textwrap.fill(declaration, 99, initial_indent="  ", subsequent_indent="    ")
        )
    return TEMPLATE.format(image_shape=list(IMAGE_SHAPE), weights=",\n".join(declarations))


def main() -> None:
    random = np.random.default_rng(1)
    text = model_text(random)
    image = random.standard_normal(IMAGE_SHAPE, dtype=np.float32)
    session = onnxruntime.InferenceSession(onnx.parser.parse_model(text).SerializeToString())
    (probabilities,) = session.run(None, {"image": image})

    folder = Path(__file__).parent
    (folder / "model.onnxtxt").write_text(text)
    data_set = folder / "test_data_set_0"
    data_set.mkdir(exist_ok=True)
    np.save(data_set / "input_0.npy", image)
    np.save(data_set / "output_0.npy", probabilities)


if __name__ == "__main__":
    main()
