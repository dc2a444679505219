"""The tree ensembles, on stumps whose leaves can be read off."""

import math

import numpy as np
import pytest

from onnx_matrix.worker.adapters.reference_ops import forest
from support.reference_nodes import ML, assert_close, run_node, sigmoid, softmax

X = np.float32([[-1], [0], [1], [np.nan]])
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
AGGREGATES = ["AVERAGE", "SUM", "MIN", "MAX"]
# For each mode, the rows of X that take the true branch at a threshold of 0.
MODES = {
    "LEQ": [1, 1, 0],
    "LT": [1, 0, 0],
    "GTE": [0, 1, 1],
    "GT": [0, 0, 1],
    "EQ": [0, 1, 0],
    "NEQ": [1, 0, 1],
}


def stumps(prefix, trees, mode="LEQ", missing=0):
    """Each tree is a pair of leaves, the true one first. A leaf has a weight for each of its targets."""
    votes = []
    for tree, leaves in enumerate(trees):
        for node, leaf in zip((1, 2), leaves, strict=True):
            votes += [(tree, node, target, float(weight)) for target, weight in leaf.items()]
    names = [f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    count = len(trees)
    return dict(zip(names, zip(*votes, strict=True), strict=True)) | {
        "nodes_treeids": np.repeat(range(count), 3).tolist(),
        "nodes_nodeids": [0, 1, 2] * count,
        "nodes_modes": [f"BRANCH_{mode}", "LEAF", "LEAF"] * count,
        "nodes_featureids": [0, 0, 0] * count,
        "nodes_values": [0.0, 0.0, 0.0] * count,
        "nodes_truenodeids": [1, 0, 0] * count,
        "nodes_falsenodeids": [2, 0, 0] * count,
        "nodes_missing_value_tracks_true": [missing, 0, 0] * count,
    }


def regress(trees, x=X, mode="LEQ", missing=0, n_targets=1, **attributes):
    attributes = stumps("target", trees, mode, missing) | attributes
    return run_node("TreeEnsembleRegressor", [x], ML, opset=3, n_targets=n_targets, **attributes)


def classify(trees, **attributes):
    attributes = stumps("class", trees) | attributes
    return run_node("TreeEnsembleClassifier", [X[1:3]], ML, ["label", "scores"], opset=3, **attributes)


def ensemble(x, mode, targets, weights, **attributes):
    """Run a TreeEnsemble of stumps, whose leaves come in pairs."""
    count = len(weights) // 2
    return run_node(
        "TreeEnsemble",
        [x],
        ML,
        opset=5,
        n_targets=max(targets) + 1,
        tree_roots=range(count),
        nodes_modes=np.full(count, mode, np.uint8),
        nodes_featureids=[0] * count,
        nodes_splits=np.zeros(count, x.dtype),
        nodes_truenodeids=range(0, 2 * count, 2),
        nodes_falsenodeids=range(1, 2 * count, 2),
        nodes_trueleafs=[1] * count,
        nodes_falseleafs=[1] * count,
        leaf_targetids=targets,
        leaf_weights=np.array(weights, x.dtype),
        **attributes,
    )


@pytest.mark.parametrize("missing", [0, 1])
@pytest.mark.parametrize("mode", MODES)
def test_each_mode_and_a_missing_value(mode, missing):
    want = np.c_[[*MODES[mode], missing]]
    assert_close(regress([({0: 1}, {0: 0})], mode=mode, missing=missing), want)
    assert_close(
        ensemble(X, list(MODES).index(mode), [0, 0], [1, 0], nodes_missing_value_tracks_true=[missing]), want
    )


def test_membership():
    got = ensemble(X, 6, [0] * 4, [1, 0, 10, 0], membership_values=np.float32([-1, 1, np.nan, 1, np.nan]))
    assert_close(got, [[1], [0], [11], [0]])


@pytest.mark.parametrize(
    ("aggregate", "want"),
    [
        ("AVERAGE", [[2, 0], [-1, 2.5]]),
        ("SUM", [[4, 0], [-2, 5]]),
        ("MIN", [[1, 0], [-2, 5]]),
        ("MAX", [[3, 0], [-2, 5]]),
    ],
)
def test_each_aggregate_before_the_base_values(aggregate, want):
    trees = [({0: 1}, {0: -2}), ({0: 3}, {1: 5})]
    got = regress(trees, X[1:3], n_targets=2, aggregate_function=aggregate, base_values=[10.0, 20.0])
    assert_close(got, np.add(want, [10, 20]))
    assert_close(
        ensemble(X[1:3], 0, [0, 0, 0, 1], [1, -2, 3, 5], aggregate_function=AGGREGATES.index(aggregate)), want
    )


@pytest.mark.parametrize(
    ("transform", "want"),
    [
        ("NONE", [0.25, 0, 0.5]),
        ("SOFTMAX", softmax([0.25, 0, 0.5])),
        ("LOGISTIC", sigmoid([0.25, 0, 0.5])),
        ("SOFTMAX_ZERO", np.insert(softmax([0.25, 0.5]), 1, 0)),
        ("PROBIT", [-0.6744898, -math.inf, 0]),
    ],
)
def test_each_transform(transform, want):
    trees = [({0: 0.25, 1: 0, 2: 0.5}, {0: 0.25, 1: 0, 2: 0.5})]
    assert_close(regress(trees, X[:1], n_targets=3, post_transform=transform), [want])
    labels, scores = classify(trees, classlabels_strings=["a", "b", "c"], post_transform=transform)
    assert labels.tolist() == ["c", "c"]
    assert_close(scores, [want, want])
    got = ensemble(X[:1], 0, [0, 0, 2, 2], [0.25, 9, 0.5, 9], post_transform=TRANSFORMS.index(transform))
    assert_close(got, [want])


def test_a_single_target_is_transformed_too():
    want = sigmoid([[-2], [3]])
    assert_close(regress([({0: -2}, {0: 3})], X[1:3], post_transform="LOGISTIC"), want)
    assert_close(ensemble(X[1:3].astype(float), 0, [0, 0], [-2, 3], post_transform=2), want, float)


@pytest.mark.parametrize(
    ("weights", "attributes", "want"),
    [
        ((0.5, 0.75), {}, [[0.5, 0.5], [0.25, 0.75]]),
        ((-1, 0.25), {}, [[1, -1], [-0.25, 0.25]]),
        (
            (-1, 0),
            {"post_transform": "LOGISTIC", "base_values": [0.25]},
            sigmoid([[0.75, -0.75], [-0.25, 0.25]]),
        ),
    ],
)
def test_one_score_for_two_classes_is_the_seconds(weights, attributes, want):
    labels, scores = classify([({0: weights[0]}, {0: weights[1]})], classlabels_int64s=[3, 7], **attributes)
    assert labels.tolist() == [3, 7]
    assert_close(scores, want)


def test_a_forest_that_is_split_evenly_ties():
    labels, scores = classify([({0: 0.1}, {0: 0})] * 5, classlabels_int64s=[3, 7])
    assert (labels[0], scores[0].tolist()) == (3, [0.5, 0.5])


def test_a_deep_tree_with_ids_in_any_order_and_rows_in_several_batches(monkeypatch):
    monkeypatch.setattr(forest, "_WALKS_AT_ONCE", 2)
    got = run_node(
        "TreeEnsembleRegressor",
        [np.float64([[0, 0], [1, 0.1], [1, 0.1 + 1e-12]])],
        ML,
        opset=3,
        n_targets=1,
        nodes_treeids=[4] * 5,
        nodes_nodeids=[0, 4, 3, 2, 1],
        nodes_modes=["BRANCH_LT", "LEAF", "LEAF", "BRANCH_LEQ", "LEAF"],
        nodes_featureids=[0, 0, 0, 1, 0],
        nodes_values_as_tensor=np.float64([1, 0, 0, 0.1, 0]),
        nodes_truenodeids=[1, 0, 0, 3, 0],
        nodes_falsenodeids=[2, 0, 0, 4, 0],
        target_treeids=[4] * 3,
        target_nodeids=[4, 1, 3],
        target_ids=[0] * 3,
        target_weights_as_tensor=np.float64([40, 10, 30]),
    )
    assert_close(got, [[10], [30], [40]])


@pytest.mark.parametrize(
    "attributes", [{"post_transform": "SOFTMAX"}, {"base_values": [1.0, 2.0]}, {"novel": 1}]
)
def test_one_score_with_no_convention_is_declined(attributes):
    with pytest.raises(NotImplementedError):
        classify([({0: -1}, {0: 1})], classlabels_int64s=[0, 1], **attributes)
