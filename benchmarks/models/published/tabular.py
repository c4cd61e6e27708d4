"""Classifiers of a file's bytes and of tabular data."""

import pkgutil
from typing import Any

import numpy as np

from ..reference import Feed
from .recipe import Recipe
from .sources import from_package
from .text import PARAGRAPH


def file_bytes() -> list[Feed]:
    text = np.frombuffer((PARAGRAPH * 9).encode()[:2048], np.uint8)
    return [{"bytes": text.astype(np.int32)[None]}]


def table() -> tuple[Any, Any]:
    """Returns the rows of a data set, and their labels."""
    from sklearn.datasets import load_breast_cancer

    rows, labels = load_breast_cancer(return_X_y=True)
    return rows.astype(np.float32), labels


def pipeline(classifier: str) -> Recipe:
    def export() -> Any:
        from skl2onnx import to_onnx
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        rows, labels = table()
        untrained = pkgutil.resolve_name(classifier)(random_state=0)
        fitted = make_pipeline(StandardScaler(), untrained).fit(rows, labels)
        return to_onnx(fitted, rows[:1])

    return Recipe(export, lambda: [{"X": table()[0]}])


RECIPES = {
    "magika": Recipe(
        lambda: from_package("magika", "magika/models/standard_v3_3/model.onnx"), file_bytes
    ),
    "sklearn_logistic": pipeline("sklearn.linear_model:LogisticRegression"),
    "sklearn_forest": pipeline("sklearn.ensemble:RandomForestClassifier"),
    "sklearn_mlp": pipeline("sklearn.neural_network:MLPClassifier"),
}
