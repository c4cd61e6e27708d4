"""Models that classify images, find objects in them, or read their text."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..reference import Feed, evaluate_in_float64
from .recipe import WIDE_TOLERANCE, Float32, LowPrecision, Recipe
from .rewrites import quantised_dynamically, quantised_statically
from .sources import from_optimum, from_package, written_by
from .text import SENTENCE

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]


def to_nchw(image: Any) -> Any:
    """Converts an image to an NCHW tensor with values from 0 to 1."""
    return np.ascontiguousarray(np.asarray(image, np.float32).transpose(2, 0, 1)[None] / 255)


def photo(height: int, width: int, name: str = "china") -> Any:
    file = from_package("scikit-learn", f"sklearn/datasets/images/{name}.jpg")
    return to_nchw(Image.open(file).resize((width, height)))


def pixels(height: int, width: int, name: str = "china") -> Feed:
    return {"pixel_values": (photo(height, width, name) - IMAGENET_MEAN) / IMAGENET_DEVIATION}


def page(height: int, width: int) -> Feed:
    """Returns an image of black text on white, with values from -1 to 1."""
    image = Image.new("RGB", (width, height), "white")
    for top in range(6, height, 64):
        ImageDraw.Draw(image).text((6, top), SENTENCE, "black", ImageFont.load_default(28))
    return {"x": to_nchw(image) * 2 - 1}


def resnet50() -> Path:
    return from_optimum("microsoft/resnet-50", "image-classification")


def two_photos() -> list[Feed]:
    return [pixels(224, 224), pixels(224, 224, "flower")]


def low_precision(rewrite: Callable[[Path], Any]) -> Recipe:
    return Recipe(lambda: rewrite(resnet50()), two_photos, LowPrecision(resnet50))


def dinov2() -> Any:
    """Exports through torch.export. Height and width may be any multiples of the patch size."""
    import torch
    from transformers import AutoModel

    network = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    rows, columns = (14 * torch.export.Dim(name, min=2) for name in ("rows", "columns"))
    shapes = {"pixel_values": {2: rows, 3: columns}}
    example = (torch.from_numpy(pixels(224, 308)["pixel_values"]),)
    return written_by(lambda path: torch.onnx.export(network, example, path, dynamic_shapes=shapes))


def detector(name: str, **settings: Any) -> Recipe:
    """The weights are random, since torchvision's own are not on the hub."""

    def export() -> Any:
        import torch
        import torchvision

        torch.manual_seed(0)
        network = torchvision.models.get_model(
            name, weights=None, weights_backbone=None, num_classes=5, **settings
        )
        image = torch.from_numpy(photo(320, 320))
        # Untrained statistics would let the activations vanish, and leave all the scores tied.
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
        with torch.no_grad():
            network.backbone.train()(torch.cat([image, image.flip(3), image.flip(2)]) * 2 - 1)
        for key, weight in network.state_dict().items():
            # Untrained logits run into the hundreds, so rounding would decide whole pixels.
            if "mask_fcn_logits" in key:
                weight /= 300
        options = {"input_names": ["images"], "opset_version": 17, "dynamo": False}
        return written_by(lambda path: torch.onnx.export(network.eval(), (image,), path, **options))

    return Recipe(export, lambda: [{"images": photo(320, 320)}], Float32(WIDE_TOLERANCE))


def ppocr(name: str, height: int, width: int, *, in_float64: bool = False) -> Recipe:
    model = partial(from_package, "rapidocr", f"rapidocr/models/{name}.onnx")
    exact = (lambda feed: evaluate_in_float64(model(), feed)) if in_float64 else None
    return Recipe(model, lambda: [page(height, width)], Float32(in_float64=exact))


RECIPES = {
    "resnet50": Recipe(resnet50, two_photos),
    "resnet50_uint8": low_precision(lambda path: quantised_dynamically(path, signed=False)),
    "resnet50_qdq": low_precision(lambda path: quantised_statically(path, "QDQ", two_photos())),
    "resnet50_qoperator": low_precision(
        lambda path: quantised_statically(path, "QOperator", two_photos())
    ),
    "detr": Recipe(
        lambda: from_optimum("facebook/detr-resnet-50", "object-detection"),
        lambda: [pixels(427, 640)],
    ),
    "dinov2": Recipe(dinov2, lambda: [pixels(224, 224), pixels(224, 336)]),
    "faster_rcnn": detector("fasterrcnn_mobilenet_v3_large_320_fpn"),
    "ssdlite": detector("ssdlite320_mobilenet_v3_large"),
    "ppocr_detector": ppocr("PP-OCRv6_det_small", 480, 640),
    "ppocr_recogniser": ppocr("PP-OCRv6_rec_small", 48, 640, in_float64=True),
    "ppocr_classifier": ppocr("ch_ppocr_mobile_v2.0_cls_mobile", 48, 192),
}
