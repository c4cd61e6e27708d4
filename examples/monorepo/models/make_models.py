"""Writes three models with one backbone, and a data set with the output that ONNX Runtime gives.

Usage: "$(tools/toolchain/prefix bench)/bin/python" examples/monorepo/models/make_models.py
"""

import textwrap
from pathlib import Path

import numpy as np
import onnx.parser
import onnxruntime

CLASSES = {"flowers": 5, "birds": 7, "fish": 3}

TEMPLATE = """\
# Written by make_models.py. Its weights are random.
<ir_version: 8, opset_import: ["" : 18]>
{name} (float[batch, 3, 8, 8] image) => (float[batch, {classes}] classifier)
<
{weights}
>
{{
  stem = Conv <strides = [2, 2]> (image, stem_filters)
  rectified = Relu (stem)
  mixed = Conv (rectified, mixing_filters)
  averages = GlobalAveragePool (mixed)
  features = Flatten (averages)
  classifier = Gemm (features, head_matrix, head_bias)
}}
"""


def model_text(name: str, random: np.random.Generator) -> str:
    shapes = {
        "stem_filters": [4, 3, 2, 2],
        "mixing_filters": [4, 4, 1, 1],
        "head_matrix": [4, CLASSES[name]],
        "head_bias": [CLASSES[name]],
    }
    declarations = []
    for weight, shape in shapes.items():
        values = ", ".join(f"{value:.2f}" for value in random.uniform(-1, 1, shape).flat)
        declarations.append(
            textwrap.fill(f"  float{shape} {weight} = {{{values}}}", 99, subsequent_indent="    ")
        )
    return TEMPLATE.format(name=name, classes=CLASSES[name], weights=",\n".join(declarations))


def main() -> None:
    folder, random = Path(__file__).parent, np.random.default_rng(1)
    texts = {name: model_text(name, random) for name in CLASSES}
    for name, text in texts.items():
        (folder / f"{name}.onnxtxt").write_text(text)

    flowers = onnx.parser.parse_model(texts["flowers"]).SerializeToString()
    image = random.standard_normal((1, 3, 8, 8), dtype=np.float32)
    (scores,) = onnxruntime.InferenceSession(flowers).run(None, {"image": image})
    (folder / "flowers_data").mkdir(exist_ok=True)
    np.save(folder / "flowers_data/input_0.npy", image)
    np.save(folder / "flowers_data/output_0.npy", scores)


if __name__ == "__main__":
    main()
