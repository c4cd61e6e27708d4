"""Ensembles of decision trees, in both of ONNX's encodings.

Features and thresholds come from a few halves, so that they are often equal. Weights are multiples
of 1/64, so that every order of adding them gives one sum, and a tie is a tie in both engines.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import numpy_helper

from ..case import ML, Case, Generator, Given, Random, between, chance, one_of

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
MEMBER = len(MODES)
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
AGGREGATES = ["AVERAGE", "SUM", "MIN", "MAX"]
FEATURES = 4


@dataclass
class Node:
    tree: int
    children: list[int] = field(default_factory=list)  # A branch's positions for true and false.


def grow(random: Random, *, has_stumps: bool = True) -> list[Node]:
    """Returns the nodes of some unbalanced trees, each in pre-order."""
    nodes: list[Node] = []

    def add(tree: int, depth: int, *, must_split: bool = False) -> int:
        position = len(nodes)
        nodes.append(Node(tree))
        if must_split or (depth > 0 and chance(random, 0.7)):
            children = [add(tree, depth - 1), add(tree, depth - 1)]
            nodes[position].children = children if chance(random) else children[::-1]
        return position

    for tree in range(one_of(random, 1, 3, 8, 9, 21)):
        add(tree, between(random, 1, 8), must_split=tree == 0 or not has_stumps)
    return nodes


def halves(random: Random, *shape: int) -> Any:
    return random.integers(-4, 5, shape) / 2


def rows(random: Random, dtype: Any) -> Given:
    x = halves(random, one_of(random, 1, 7, 33, 70), FEATURES)
    if np.issubdtype(dtype, np.floating):
        # A double is not equal to the float nearest to it.
        x += 1e-12 * random.integers(-1, 2, x.shape) * x
        x[random.random(x.shape) < 0.1] = np.nan
        x[random.random(x.shape) < 0.04] = one_of(random, np.inf, -np.inf)
    return Given(x.astype(dtype), {0: "rows"})


def weights(random: Random, count: int, transform: str, *, is_signed: bool = True) -> Any:
    if transform == "PROBIT":
        # Their sums stay below one half, near which the approximation cancels.
        return random.integers(1, 5, count) / 512
    return random.integers(-32 if is_signed else 0, 33, count) / 64


def modes(random: Random, count: int, choices: int) -> Any:
    """ONNX Runtime has other code for an ensemble that has only one mode."""
    return random.integers(0, choices, count if chance(random) else 1) + np.zeros(count, int)


def missing_tracks(random: Random, count: int) -> list[int] | None:
    return random.integers(0, 2, count).tolist() if chance(random, 0.7) else None


def tree_ensemble(random: Random) -> Case:
    dtype = one_of(random, np.float32, np.float64)
    nodes = grow(random, has_stumps=False)
    is_leaf = np.array([not node.children for node in nodes])
    index = np.where(is_leaf, np.cumsum(is_leaf), np.cumsum(~is_leaf)) - 1
    children = np.array([node.children for node in nodes if node.children])
    count, leaves, targets = len(children), int(is_leaf.sum()), between(random, 1, 4)
    # For this operator, ONNX Runtime swaps the numbers of SOFTMAX and LOGISTIC.
    transform = one_of(random, "NONE", "PROBIT", "SOFTMAX_ZERO" if targets > 1 else "NONE")
    tests, x = modes(random, count, MEMBER + 1), rows(random, dtype)
    if MEMBER in tests:
        # It also takes only sets of integers, and truncates a feature before it looks it up.
        np.round(x.array, out=x.array)
    members = [
        member
        for _ in range(np.count_nonzero(tests == MEMBER))
        for member in [*np.unique(random.integers(-2, 4, between(random, 1, 6))), np.nan]
    ]
    _, roots = np.unique([node.tree for node in nodes], return_index=True)
    attributes = {
        "n_targets": targets,
        "aggregate_function": between(random, 0, 3),
        "post_transform": TRANSFORMS.index(transform),
        "tree_roots": index[roots].tolist(),
        "nodes_modes": numpy_helper.from_array(tests.astype(np.uint8)),
        "nodes_featureids": random.integers(0, FEATURES, count).tolist(),
        "nodes_splits": numpy_helper.from_array(halves(random, count).astype(dtype)),
        "nodes_missing_value_tracks_true": missing_tracks(random, count),
        "nodes_trueleafs": is_leaf[children[:, 0]].astype(int).tolist(),
        "nodes_truenodeids": index[children[:, 0]].tolist(),
        "nodes_falseleafs": is_leaf[children[:, 1]].astype(int).tolist(),
        "nodes_falsenodeids": index[children[:, 1]].tolist(),
        "membership_values": numpy_helper.from_array(np.array(members, dtype)) if members else None,
        "leaf_targetids": random.integers(0, targets, leaves).tolist(),
        "leaf_weights": numpy_helper.from_array(weights(random, leaves, transform).astype(dtype)),
    }
    return Case(ML, "TreeEnsemble", [x], attributes, version=5)


def by_id(
    random: Random, nodes: list[Node], prefix: str, votes: list[tuple[int, int]]
) -> dict[str, Any]:
    """Returns the attributes that hold no floats. A vote is a leaf's position and a target."""
    ids = random.permutation(len(nodes)).tolist()
    tests = modes(random, len(nodes), len(MODES))
    return {
        "nodes_treeids": [node.tree for node in nodes],
        "nodes_nodeids": ids,
        "nodes_modes": [
            MODES[test] if node.children else "LEAF"
            for node, test in zip(nodes, tests, strict=True)
        ],
        "nodes_featureids": random.integers(0, FEATURES, len(nodes)).tolist(),
        "nodes_missing_value_tracks_true": missing_tracks(random, len(nodes)),
        "nodes_truenodeids": [ids[node.children[0]] if node.children else 0 for node in nodes],
        "nodes_falsenodeids": [ids[node.children[1]] if node.children else 0 for node in nodes],
        f"{prefix}_treeids": [nodes[leaf].tree for leaf, _ in votes],
        f"{prefix}_nodeids": [ids[leaf] for leaf, _ in votes],
        f"{prefix}_ids": [target for _, target in votes],
    }


def floats(dtype: Any, **lists: Any) -> dict[str, Any]:
    """Writes each list that is not empty, as a tensor if the input is a double."""
    given = {name: np.array(values, float) for name, values in lists.items() if len(values)}
    if dtype is np.float64:
        return {f"{name}_as_tensor": numpy_helper.from_array(x) for name, x in given.items()}
    return {name: x.tolist() for name, x in given.items()}


def regressor(random: Random) -> Case:
    dtype = one_of(random, np.float32, np.float64)
    nodes, targets = grow(random), between(random, 1, 4)
    transform = one_of(random, *(TRANSFORMS if targets > 1 else ["NONE", "PROBIT"]))
    leaves = [position for position, node in enumerate(nodes) if not node.children]
    # ONNX Runtime drops the base value of a target that gets no vote.
    has_base = chance(random)
    votes = [
        (leaf, target)
        for leaf in leaves
        for target in range(targets)
        if targets == 1
        or leaf == leaves[0]
        or (has_base and nodes[leaf].tree == 0)
        or chance(random, 0.4)
    ]
    attributes = by_id(random, nodes, "target", votes) | floats(
        dtype,
        nodes_values=halves(random, len(nodes)),
        target_weights=weights(random, len(votes), transform),
        base_values=weights(random, targets if has_base else 0, transform),
    )
    attributes |= {
        "n_targets": targets,
        "aggregate_function": one_of(random, *AGGREGATES),
        "post_transform": transform,
    }
    return Case(ML, "TreeEnsembleRegressor", [rows(random, dtype)], attributes, version=3)


def classifier(random: Random) -> Case:
    """Where two classes both get votes, ONNX Runtime does not give the top one, so none do here."""
    dtype = one_of(random, np.float32, np.float64, np.int32, np.int64)
    nodes, classes = grow(random), one_of(random, 2, 2, 3, 5)
    if classes > 2:
        voted, transform, bases = list(range(classes)), one_of(random, *TRANSFORMS), classes
    elif chance(random, 0.8):
        voted, transform, bases = [0], one_of(random, "NONE", "LOGISTIC"), 1
    else:
        voted, transform, bases = [1], one_of(random, *TRANSFORMS), 0
    votes = [(leaf, i) for leaf, node in enumerate(nodes) if not node.children for i in voted]
    attributes = by_id(random, nodes, "class", votes) | floats(
        dtype,
        nodes_values=halves(random, len(nodes)),
        class_weights=weights(random, len(votes), transform, is_signed=chance(random)),
        base_values=weights(random, one_of(random, 0, bases), transform),
    )
    attributes |= {
        "classlabels_int64s": random.permutation(20)[:classes].tolist(),
        "post_transform": transform,
    }
    x = rows(random, dtype)
    return Case(ML, "TreeEnsembleClassifier", [x], attributes, (True, True), version=3)


GENERATORS: dict[str, Generator] = {
    "TreeEnsemble": tree_ensemble,
    "TreeEnsembleClassifier": classifier,
    "TreeEnsembleRegressor": regressor,
}
