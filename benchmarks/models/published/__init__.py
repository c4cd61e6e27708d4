"""Real models, as they are published or as the usual exporters write them.

All weights are trained, except where a recipe says otherwise. tests/checks/published makes the
models, and judges Granary's outputs for them.
"""

from . import embeddings, held_out, images, language, speech, tabular
from .recipe import Recipe

RECIPES: dict[str, Recipe] = {
    **embeddings.RECIPES,
    **language.RECIPES,
    **speech.RECIPES,
    **images.RECIPES,
    **tabular.RECIPES,
    **held_out.RECIPES,
}
