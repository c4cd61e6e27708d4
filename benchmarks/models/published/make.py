"""Makes one model, in the layout of ONNX's model tests, with ONNX Runtime's outputs.

Usage: python -m benchmarks.models.published.make FOLDER NAME

A low-precision model's data sets also hold unoptimised_N.pb, from ONNX Runtime with optimisations
off, and original_N.pb, from the float32 model. Exports embed local paths: never commit them.
"""

import shutil
import sys
from contextlib import chdir
from pathlib import Path
from typing import Any

import onnx

from ..data_set import staged, write_tensors
from ..reference import inputs_of, open_session, outputs_of
from . import RECIPES
from .recipe import Float32, LowPrecision, Recipe


def save(model: Any, file: Path) -> None:
    if not isinstance(model, Path):
        onnx.save(model, file)
        return
    shutil.copyfile(model, file)
    for data in model.parent.glob(f"{model.name}?data"):
        shutil.copyfile(data, file.with_name(data.name))


def write(recipe: Recipe, folder: Path) -> None:
    file = folder / "model.onnx"
    save(recipe.model(), file)
    session = open_session(file, threads=1)
    references = {"output": session}
    if isinstance(recipe.rule, LowPrecision):
        references["unoptimised"] = open_session(file, threads=1, optimises=False)
        references["original"] = open_session(recipe.rule.original(), threads=1)
    for index, feed in enumerate(recipe.feeds()):
        data_set = folder / f"test_data_set_{index}"
        write_tensors(data_set, "input", inputs_of(session, feed))
        for kind, reference in references.items():
            outputs = outputs_of(reference, feed)
            ordered = {port.name: outputs[port.name] for port in session.get_outputs()}
            if isinstance(recipe.rule, Float32) and recipe.rule.in_float64:
                exact = (y.astype("float32") for y in recipe.rule.in_float64(feed))
                ordered = dict(zip(ordered, exact, strict=True))
            write_tensors(data_set, kind, ordered)


def main(arguments: list[str]) -> None:
    if len(arguments) != 2 or arguments[1] not in RECIPES:
        sys.exit(__doc__)
    with chdir(arguments[0]), staged(Path(arguments[1])) as folder:
        write(RECIPES[arguments[1]], folder)


if __name__ == "__main__":
    main(sys.argv[1:])
