"""The tree ensembles of ai.onnx.ml. The evaluator's own ignore or refuse most transforms, and are slow."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from . import forest
from .forest import LEAF, MEMBER, MODES, Forest, Votes
from .operands import as_rows, require_shape
from .scores import class_labels, transformed

# As TreeEnsemble numbers them.
_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")


def tree_ensemble(
    x: Any,
    *,
    tree_roots: Sequence[int],
    nodes_modes: Any,
    nodes_featureids: Sequence[int],
    nodes_splits: Any,
    nodes_truenodeids: Sequence[int],
    nodes_trueleafs: Sequence[int],
    nodes_falsenodeids: Sequence[int],
    nodes_falseleafs: Sequence[int],
    leaf_targetids: Sequence[int],
    leaf_weights: Any,
    n_targets: int | None = None,
    nodes_missing_value_tracks_true: Sequence[int] = (),
    nodes_hitrates: Any = None,
    membership_values: Any = None,
    aggregate_function: int = 1,
    post_transform: int = 0,
) -> Any:
    if n_targets is None:
        raise NotImplementedError("no n_targets")
    # The leaves are put after the interior nodes.
    count = len(nodes_modes)
    leaves = count + np.arange(len(leaf_weights))
    trees = Forest(
        roots=np.array(tree_roots),
        modes=np.concatenate([nodes_modes, np.full(len(leaves), LEAF)]),
        features=np.pad(nodes_featureids, (0, len(leaves))),
        thresholds=nodes_splits,
        if_true=np.array(nodes_truenodeids) + count * np.array(nodes_trueleafs),
        if_false=np.array(nodes_falsenodeids) + count * np.array(nodes_falseleafs),
        missing_is_true=_flags(nodes_missing_value_tracks_true, count),
        members=_members(nodes_modes, membership_values),
    )
    votes = Votes(leaves, np.array(leaf_targetids), leaf_weights)
    scores = forest.scores(trees, votes, as_rows(x), n_targets, _AGGREGATES[aggregate_function])
    return transformed(scores, _TRANSFORMS[post_transform], x.dtype)


def regressor(
    x: Any,
    *,
    target_treeids: Sequence[int],
    target_nodeids: Sequence[int],
    target_ids: Sequence[int],
    target_weights: Sequence[float] = (),
    target_weights_as_tensor: Any = None,
    base_values: Sequence[float] = (),
    base_values_as_tensor: Any = None,
    n_targets: int | None = None,
    aggregate_function: str = "SUM",
    post_transform: str = "NONE",
    **nodes: Any,
) -> Any:
    if n_targets is None:
        raise NotImplementedError("no n_targets")
    trees, ids = _numbered_forest(**nodes)
    weights = _floats(target_weights, target_weights_as_tensor)
    votes = Votes(ids.positions(target_treeids, target_nodeids), np.array(target_ids), weights)
    scores = forest.scores(trees, votes, as_rows(x), n_targets, aggregate_function)
    return transformed(_plus_base(scores, _floats(base_values, base_values_as_tensor)), post_transform)


def classifier(
    x: Any,
    *,
    class_treeids: Sequence[int],
    class_nodeids: Sequence[int],
    class_ids: Sequence[int],
    class_weights: Sequence[float] = (),
    class_weights_as_tensor: Any = None,
    base_values: Sequence[float] = (),
    base_values_as_tensor: Any = None,
    classlabels_int64s: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
    post_transform: str = "NONE",
    **nodes: Any,
) -> Any:
    labels = class_labels(classlabels_int64s, classlabels_strings)
    trees, ids = _numbered_forest(**nodes)
    weights = _floats(class_weights, class_weights_as_tensor)
    votes = Votes(ids.positions(class_treeids, class_nodeids), np.array(class_ids), weights)
    base = _floats(base_values, base_values_as_tensor)
    has_one_score = len(labels) == 2 and not votes.targets.any()
    scores = forest.scores(trees, votes, as_rows(x), 1 if has_one_score else len(labels), "SUM")
    scores = _plus_base(scores, base)
    if has_one_score:
        scores = _of_both_classes(scores, weights, post_transform)
    return labels[scores.argmax(axis=1)], transformed(scores, post_transform)


def _of_both_classes(score: Any, weights: Any, post_transform: str) -> Any:
    """Return two columns for a binary classifier whose leaves all vote for class 0.

    The specification is silent. Exporters mean the second class: its probability if nothing is negative or
    transformed, and otherwise its margin.
    """
    if post_transform not in ("NONE", "LOGISTIC"):
        raise NotImplementedError(f"{post_transform} of one score for two classes")
    if post_transform == "NONE" and (weights >= 0).all():
        return np.hstack([1 - score, score])
    return np.hstack([-score, score])


def _plus_base(scores: Any, base: Any) -> Any:
    if not len(base):
        return scores
    if base.shape != scores.shape[1:]:
        raise NotImplementedError(f"{len(base)} base values for {scores.shape[1]} scores")
    return scores + base


class _NodeIds:
    """Finds the position of a node from its tree's id and its own."""

    def __init__(self, tree_ids: Any, node_ids: Any) -> None:
        keys = self._keys(tree_ids, node_ids)
        self._sorted, self._positions = np.unique(keys, return_index=True)
        if len(self._sorted) < len(keys):
            raise ValueError("Two nodes of a tree have the same id.")

    def positions(self, tree_ids: Any, node_ids: Any) -> Any:
        keys = self._keys(tree_ids, node_ids)
        found = np.searchsorted(self._sorted, keys).clip(max=len(self._sorted) - 1)
        if (self._sorted[found] != keys).any():
            raise ValueError("A tree refers to a node that it lacks.")
        return self._positions[found]

    @staticmethod
    def _keys(tree_ids: Any, node_ids: Any) -> Any:
        return (np.asarray(tree_ids, np.int64) << 32) + np.asarray(node_ids, np.int64)


def _numbered_forest(
    *,
    nodes_treeids: Sequence[int],
    nodes_nodeids: Sequence[int],
    nodes_modes: Sequence[str],
    nodes_featureids: Sequence[int],
    nodes_truenodeids: Sequence[int],
    nodes_falsenodeids: Sequence[int],
    nodes_values: Sequence[float] = (),
    nodes_values_as_tensor: Any = None,
    nodes_missing_value_tracks_true: Sequence[int] = (),
    nodes_hitrates: Any = None,
    nodes_hitrates_as_tensor: Any = None,
    **unknown: Any,
) -> tuple[Forest, _NodeIds]:
    """Read the nodes of a regressor or a classifier, which refer to one another by ids."""
    if unknown:
        raise NotImplementedError(f"the attribute {min(unknown)}")
    if "BRANCH_MEMBER" in nodes_modes:
        raise NotImplementedError("BRANCH_MEMBER")
    tree_ids = np.array(nodes_treeids)
    ids = _NodeIds(tree_ids, nodes_nodeids)
    modes = np.array([MODES.index(mode) for mode in nodes_modes])
    interior = modes != LEAF
    children = np.full((2, len(modes)), -1)
    for positions, child_ids in zip(children, (nodes_truenodeids, nodes_falsenodeids)):
        positions[interior] = ids.positions(tree_ids[interior], np.array(child_ids)[interior])
    roots = np.sort(np.unique(tree_ids, return_index=True)[1])
    if np.isin(roots, children).any():
        raise NotImplementedError("a tree whose first node is not its root")
    thresholds = _floats(nodes_values, nodes_values_as_tensor)
    require_shape("nodes_values", thresholds, modes.shape)
    missing_is_true = _flags(nodes_missing_value_tracks_true, len(modes))
    trees = Forest(
        roots, modes, np.array(nodes_featureids), thresholds, children[0], children[1], missing_is_true
    )
    return trees, ids


def _members(modes: Any, values: Any) -> frozenset[tuple[int, float]]:
    """Pair each BRANCH_MEMBER node with the values of its set. A NaN ends a set."""
    if values is None:
        return frozenset()
    ends = np.isnan(values)
    owners = np.flatnonzero(modes == MEMBER)[np.cumsum(ends)[~ends]]
    return frozenset(zip(owners.tolist(), values[~ends].tolist()))


def _floats(as_list: Sequence[float], as_tensor: Any) -> Any:
    return np.array(as_list, np.float32) if as_tensor is None else as_tensor.ravel()


def _flags(given: Sequence[int], count: int) -> Any:
    return np.array(given, bool) if given else np.zeros(count, bool)


OPERATORS = {
    "TreeEnsemble": tree_ensemble,
    "TreeEnsembleClassifier": classifier,
    "TreeEnsembleRegressor": regressor,
}
