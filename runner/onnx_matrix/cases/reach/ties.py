"""Rows on which a forest's vote is tied. The order of a sum then decides the label, and any is right."""

import numpy as np

from onnx_matrix.arrays import Array
from onnx_matrix.cases.reach.goals import Changes
from onnx_matrix.graph.attributes import listed
from onnx_matrix.graph.proto import pb

_TIE = 1e-5


def score_names(graph: "pb.GraphProto") -> list[str]:
    """Return the scores of each classifier that sums several trees."""
    names: list[str] = []
    for node in graph.node:
        if node.op_type == "TreeEnsembleClassifier" and len(set(listed(node, "nodes_treeids"))) > 1:
            names += filter(None, node.output[1:])
    return names


def without_ties(sample: Changes, all_scores: list[Array]) -> Changes | None:
    """Return the sample with another of its rows in place of each tied one, or None if there is no other.

    A sample that has no tie is returned itself.
    """
    for scores in all_scores:
        if scores.ndim != 2 or scores.shape[1] < 2:
            continue
        second, best = np.sort(scores, axis=1)[:, -2:].T
        is_tied = best - second <= _TIE * np.abs(best)
        if is_tied.all():
            return None
        if is_tied.any():
            rows = np.where(is_tied, np.argmin(is_tied), np.arange(len(scores)))
            sample = {name: _with_rows(tensor, rows) for name, tensor in sample.items()}
    return sample


def _with_rows(tensor: Array, rows: Array) -> Array:
    return tensor[rows] if np.shape(tensor)[:1] == rows.shape else tensor
