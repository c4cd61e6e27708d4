"""Real models, as they are published or as the usual exporters write them.

All weights are trained, except where a recipe says otherwise. tests/checks/published judges
Granary's outputs for them, and `benchmarks/run published` and `narrow` time them. Only making a
model needs the exporters' packages, so the recipes import those when they are called.
"""

import argparse
import sys
from pathlib import Path

from ...harness.command import ROOT
from ...harness.process import run
from . import embeddings, held_out, images, language, speech, tabular
from .recipe import Float32, IllConditioned, Recipe

RECIPES: dict[str, Recipe] = {
    **embeddings.RECIPES,
    **language.RECIPES,
    **speech.RECIPES,
    **images.RECIPES,
    **tabular.RECIPES,
    **held_out.RECIPES,
}
FLOAT32_MODELS = [
    name
    for name, recipe in RECIPES.items()
    if isinstance(recipe.rule, Float32) or recipe.rule == IllConditioned(is_float32=True)
]
NARROW_MODELS = [name for name in RECIPES if name not in FLOAT32_MODELS]


def parse_with_models(parser: argparse.ArgumentParser, names: list[str]) -> argparse.Namespace:
    """Parses the command line, which may also choose some of these models."""
    text = f"default: {' '.join(names)}"
    parser.add_argument("models", nargs="*", default=names, metavar="MODEL", help=text)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.models if name not in names]:
        parser.error(f"'{unknown[0]}' is none of: {' '.join(names)}")
    return arguments


def make_case(work: Path, name: str) -> Path:
    """Returns the folder that holds a model and its data sets, which is made on first use."""
    folder = work / "published" / name
    if not folder.exists():
        print(f"making {folder}", file=sys.stderr)
        folder.parent.mkdir(parents=True, exist_ok=True)
        launch = ROOT / "benchmarks/harness/launch"
        run([launch, "published", f"{__name__}.make", folder.parent, name])
    return folder
