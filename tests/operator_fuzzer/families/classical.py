"""The operators of ai.onnx.ml other than trees: linear models, SVMs and preprocessing.

Where a label is decided by a comparison, the numbers are multiples of 1/8 or are far from a tie.
"""

from typing import Any

import numpy as np
from onnx import numpy_helper

from ..case import ML, Case, Generator, Given, Random, Stored, between, chance, normal, one_of

NUMBERS = (np.float32, np.float64, np.int32, np.int64)
# The trees' cases cover PROBIT, which needs scores between 0 and 1.
TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO")


def eighths(random: Random, *shape: int) -> Any:
    return random.integers(-16, 17, shape) / 8


def rows(random: Random, features: int, dtype: Any = np.float32) -> Given:
    x = eighths(random, one_of(random, 1, 5, 40), features)
    return Given(x.astype(dtype), {0: "rows"} | ({1: "features"} if chance(random, 0.2) else {}))


def labels(random: Random, count: int) -> Any:
    return (random.permutation(20)[:count] - 3).tolist()


def linear_regressor(random: Random) -> Case:
    features, targets = between(random, 1, 20), between(random, 1, 4)
    attributes = {
        "targets": targets,
        "coefficients": normal(random, targets * features).tolist(),
        "intercepts": normal(random, targets).tolist() if chance(random) else None,
        "post_transform": one_of(random, *TRANSFORMS) if targets > 1 else None,
    }
    return Case(ML, "LinearRegressor", [rows(random, features)], attributes)


def linear_classifier(random: Random) -> Case:
    features, scores = between(random, 1, 20), between(random, 1, 5)
    attributes = {
        "classlabels_ints": labels(random, max(scores, 2)),
        "coefficients": eighths(random, scores * features).tolist(),
        "intercepts": eighths(random, scores).tolist(),
        "multi_class": one_of(random, None, 0, 1),
        "post_transform": one_of(random, *(TRANSFORMS if scores > 1 else ["NONE", "LOGISTIC"])),
    }
    x = rows(random, features, one_of(random, *NUMBERS))
    return Case(ML, "LinearClassifier", [x], attributes, (True, True))


def svm_kernel(random: Random, vectors: int, features: int) -> dict[str, Any]:
    gamma = random.uniform(0.1, 0.5) / features
    return {
        "kernel_type": one_of(random, "LINEAR", "POLY", "RBF", "SIGMOID"),
        "kernel_params": [gamma, random.uniform(-1, 1), float(between(random, 1, 4))],
        "support_vectors": normal(random, vectors * features, scale=0.5).tolist() or None,
    }


def svm_regressor(random: Random) -> Case:
    features, vectors = between(random, 1, 20), one_of(random, 0, 1, 6, 50)
    attributes = svm_kernel(random, vectors, features) | {
        "n_supports": vectors,
        "coefficients": normal(random, vectors or features, scale=0.3).tolist(),
        "rho": normal(random, 1).tolist(),
        "one_class": one_of(random, None, 0, 1),
    }
    return Case(ML, "SVMRegressor", [rows(random, features)], attributes)


def svm_classifier(random: Random) -> Case:
    features, classes = between(random, 1, 12), between(random, 2, 5)
    pairs = classes * (classes - 1) // 2
    # ONNX Runtime does not give the top one of two classes unless there are support vectors.
    has_vectors = classes == 2 or chance(random, 0.85)
    counts = random.integers(1, 7, classes).tolist() if has_vectors else []
    has_probabilities = has_vectors and chance(random)
    has_one_score = classes == 2 and not has_probabilities
    coefficients = (classes - 1) * sum(counts) or classes * features
    attributes = svm_kernel(random, sum(counts), features) | {
        "classlabels_ints": labels(random, classes),
        "vectors_per_class": counts or None,
        "coefficients": normal(random, coefficients, scale=0.5).tolist(),
        "rho": normal(random, pairs if has_vectors else 1, scale=0.3).tolist(),
        "prob_a": (-abs(normal(random, pairs, scale=2))).tolist() if has_probabilities else None,
        "prob_b": normal(random, pairs).tolist() if has_probabilities else None,
        "post_transform": one_of(
            random, *(["NONE", "LOGISTIC"] if has_one_score else TRANSFORMS[:3])
        ),
    }
    x = rows(random, features, one_of(random, *NUMBERS))
    return Case(ML, "SVMClassifier", [x], attributes, (True, True))


def scaler(random: Random) -> Case:
    features = between(random, 1, 20)
    count = one_of(random, 1, features)
    attributes = {name: normal(random, count).tolist() for name in ("offset", "scale")}
    return Case(ML, "Scaler", [rows(random, features, one_of(random, *NUMBERS))], attributes)


def normalizer(random: Random) -> Case:
    x = rows(random, between(random, 1, 6), one_of(random, *NUMBERS))
    x.array[1::3] = 0
    x = Given(x.array[0]) if chance(random, 0.2) else x
    return Case(ML, "Normalizer", [x], {"norm": one_of(random, None, "MAX", "L1", "L2")})


def binarizer(random: Random) -> Case:
    threshold = one_of(random, None, float(eighths(random)))
    return Case(ML, "Binarizer", [rows(random, between(random, 1, 9))], {"threshold": threshold})


def imputer(random: Random) -> Case:
    features, dtype = between(random, 1, 9), one_of(random, np.float32, np.int64)
    x, fills = rows(random, features, dtype), random.integers(5, 99, one_of(random, 1, features))
    if dtype is np.int64:
        integers = {"imputed_value_int64s": fills.tolist(), "replaced_value_int64": -1}
        return Case(ML, "Imputer", [x], integers)
    x.array[random.random(x.array.shape) < 0.2] = np.nan
    floats = {
        "imputed_value_floats": (fills / 2).tolist(),
        "replaced_value_float": one_of(random, np.nan, 0.0, 0.5),
    }
    return Case(ML, "Imputer", [x], floats)


def one_hot_encoder(random: Random) -> Case:
    categories = labels(random, between(random, 1, 12))
    dtype = one_of(random, np.float32, np.float64, np.int64)
    allows_others = chance(random)
    shape = random.integers(1, 9, between(random, 1, 3))
    x = random.uniform(-5, 20, shape) if allows_others else random.choice(categories, shape)
    attributes = {"cats_int64s": categories, "zeros": int(allows_others)}
    return Case(ML, "OneHotEncoder", [Given(x.astype(dtype), {0: "rows"})], attributes)


def label_encoder(random: Random) -> Case:
    """Keys are distinct, since ONNX Runtime takes the first of equal ones and ONNX the last."""
    version, count = one_of(random, 2, 4), between(random, 1, 20)
    choices = [np.int64, np.float32] + ([np.float64] if version == 4 else [])
    key_type = one_of(random, *choices)
    # ONNX Runtime has no kernel between floats of two sizes.
    value_type = one_of(random, *(choices if key_type is np.int64 else [np.int64, key_type]))
    keys = np.array(labels(random, count), key_type)
    values = random.integers(-99, 99, count).astype(value_type)
    x = random.integers(-5, 20, (between(random, 1, 9), 5)).astype(key_type)
    if key_type is not np.int64 and version == 4:
        x[x == 0] = keys[keys == 0] = np.nan

    def attribute(role: str, array: Any) -> dict[str, Any]:
        if array.dtype == np.float64 or (version == 4 and chance(random)):
            return {f"{role}_tensor": numpy_helper.from_array(array)}
        kind = "float" if array.dtype == np.float32 else "int64"
        return (
            {f"default_{kind}": array.item()}
            if role == "default"
            else {f"{role}_{kind}s": array.tolist()}
        )

    attributes = attribute("keys", keys) | attribute("values", values)
    if chance(random):
        attributes |= attribute("default", np.array([100], value_type))
    return Case(ML, "LabelEncoder", [Given(x, {0: "rows"})], attributes, version=version)


def array_feature_extractor(random: Random) -> Case:
    shape = random.integers(1, 7, between(random, 1, 3))
    x = random.integers(-99, 99, shape).astype(one_of(random, *NUMBERS))
    indices = np.array(random.integers(0, shape[-1], random.integers(1, 4, between(random, 0, 2))))
    kind = Given if chance(random) else Stored
    return Case(ML, "ArrayFeatureExtractor", [Given(x, {0: "first"}), kind(indices)])


def feature_vectorizer(random: Random) -> Case:
    count, dtype, length = between(random, 1, 4), one_of(random, *NUMBERS), between(random, 1, 9)
    parts = [eighths(random, length, between(random, 1, 5)).astype(dtype) for _ in range(count)]
    attributes = {"inputdimensions": random.integers(1, 6, count).tolist()}
    inputs = [Given(part, {0: "rows", 1: f"width{i}"}) for i, part in enumerate(parts)]
    return Case(ML, "FeatureVectorizer", [*inputs], attributes)


def zip_map(random: Random) -> Case:
    classes = between(random, 1, 6)
    attributes = {"classlabels_int64s": sorted(labels(random, classes))}
    return Case(ML, "ZipMap", [rows(random, classes)], attributes)


GENERATORS: dict[str, Generator] = {
    "ArrayFeatureExtractor": array_feature_extractor,
    "Binarizer": binarizer,
    "FeatureVectorizer": feature_vectorizer,
    "Imputer": imputer,
    "LabelEncoder": label_encoder,
    "LinearClassifier": linear_classifier,
    "LinearRegressor": linear_regressor,
    "Normalizer": normalizer,
    "OneHotEncoder": one_hot_encoder,
    "Scaler": scaler,
    "SVMClassifier": svm_classifier,
    "SVMRegressor": svm_regressor,
    "ZipMap": zip_map,
}
