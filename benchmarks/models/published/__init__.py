"""Real models, as they are published or as the usual exporters write them.

All weights are trained, except those of the two torchvision detectors. tests/checks/published makes
the models, and judges Granary's outputs for them.
"""

from . import embeddings, images, language, speech, tabular
from .recipe import Recipe

RECIPES: dict[str, Recipe] = {
    **embeddings.RECIPES,
    **language.RECIPES,
    **speech.RECIPES,
    **images.RECIPES,
    **tabular.RECIPES,
}
