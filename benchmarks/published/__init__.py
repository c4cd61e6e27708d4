"""Real models, as they are published or as the usual exporters write them.

All weights are trained, but for those of the two torchvision detectors. Run tests/checks/published.
"""

from . import embeddings, images, language, speech, tables
from .recipe import Recipe

RECIPES: dict[str, Recipe] = {
    **embeddings.RECIPES,
    **language.RECIPES,
    **speech.RECIPES,
    **images.RECIPES,
    **tables.RECIPES,
}
