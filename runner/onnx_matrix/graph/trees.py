"""A tree ensemble as arrays, and the leaves at which rows of features arrive."""

import math

import numpy as np

from onnx_matrix.arrays import Array
from onnx_matrix.graph.attributes import listed
from onnx_matrix.graph.proto import pb
from onnx_matrix.record import Record

# In the order of TreeEnsemble's numbers for them.
_MODES = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER")
_TESTS = (np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal)
EQUAL = _MODES.index("BRANCH_EQ")
MEMBER = _MODES.index("BRANCH_MEMBER")
LEAF = len(_MODES)


class Ensemble(Record):
    """Each array has an entry for every node of every tree, leaves included."""

    roots: list[int]
    modes: Array
    features: Array
    thresholds: Array
    if_true: Array
    if_false: Array
    nan_is_true: Array
    members: dict[int, list[float]]
    """The set that each node of the mode MEMBER tests."""
    tree_ids: list[int]
    """Empty where the model numbers its leaves through all the trees."""
    node_ids: list[int]

    def describe_leaf(self, node: int) -> str:
        if self.tree_ids:
            return f"node {self.node_ids[node]} of tree {self.tree_ids[node]}"
        return f"leaf {self.node_ids[node]}"

    def test(self, node: int, values: Array) -> Array:
        """Return which of these values of the node's feature take its true branch."""
        mode = self.modes[node]
        if mode == MEMBER:
            return np.isin(values, self.members[node])
        return np.asarray(_TESTS[mode](values, self.thresholds[node]))

    def leaves_of(self, rows: Array) -> set[int]:
        """Return the leaves at which any of the rows arrives."""
        row_numbers = np.repeat(np.arange(len(rows)), len(self.roots))
        nodes = np.tile(self.roots, len(rows))
        is_reached = np.zeros(len(self.modes), bool)
        while nodes.size:
            is_leaf = self.modes[nodes] == LEAF
            is_reached[nodes[is_leaf]] = True
            nodes = nodes[~is_leaf]
            row_numbers = row_numbers[~is_leaf]
            is_true = self._test_each(nodes, rows[row_numbers, self.features[nodes]])
            nodes = np.where(is_true, self.if_true[nodes], self.if_false[nodes])
        return set(np.flatnonzero(is_reached).tolist())

    def _test_each(self, nodes: Array, values: Array) -> Array:
        modes = self.modes[nodes]
        is_true = np.isnan(values) & self.nan_is_true[nodes]
        for mode, test in enumerate(_TESTS):
            chosen = modes == mode
            is_true[chosen] |= test(values[chosen], self.thresholds[nodes[chosen]])
        for node in np.unique(nodes[modes == MEMBER]):
            chosen = nodes == node
            is_true[chosen] |= self.test(node, values[chosen])
        return np.asarray(is_true)


def read(node: "pb.NodeProto") -> Ensemble | None:
    """Return the ensemble of a TreeEnsemble operator of any kind, or None if it is malformed."""
    try:
        ensemble = _read_by_position(node) if node.op_type == "TreeEnsemble" else _read_by_id(node)
        return ensemble if _is_well_formed(ensemble) else None
    except (LookupError, ValueError):
        return None


def _read_by_id(node: "pb.NodeProto") -> Ensemble:
    """Read a TreeEnsembleClassifier or a TreeEnsembleRegressor."""
    tree_ids = listed(node, "nodes_treeids")
    node_ids = listed(node, "nodes_nodeids")
    numbers = {key: number for number, key in enumerate(zip(tree_ids, node_ids, strict=True))}
    modes = [(*_MODES, "LEAF").index(mode) for mode in listed(node, "nodes_modes")]

    def children(name: str) -> Array:
        entries = zip(modes, tree_ids, listed(node, name), strict=True)
        return np.array([0 if mode == LEAF else numbers[tree, child] for mode, tree, child in entries])

    first_of_tree: dict[int, int] = {}
    for number, tree in enumerate(tree_ids):
        first_of_tree.setdefault(tree, number)
    return Ensemble(
        roots=list(first_of_tree.values()),
        modes=np.array(modes),
        features=np.array(listed(node, "nodes_featureids")),
        thresholds=np.array(listed(node, "nodes_values_as_tensor", "nodes_values"), np.float64),
        if_true=children("nodes_truenodeids"),
        if_false=children("nodes_falsenodeids"),
        nan_is_true=np.array(listed(node, "nodes_missing_value_tracks_true") or [0] * len(modes), bool),
        members={},
        tree_ids=tree_ids,
        node_ids=node_ids,
    )


def _read_by_position(node: "pb.NodeProto") -> Ensemble:
    """Read a TreeEnsemble. Its leaves are numbered after its other nodes."""
    modes = listed(node, "nodes_modes")
    leaf_count = len(listed(node, "leaf_targetids"))

    def padded(entries: list[float] | Array) -> Array:
        return np.pad(entries, (0, leaf_count))

    def children(side: str) -> Array:
        is_leaf = np.array(listed(node, f"nodes_{side}leafs"), bool)
        numbers = np.array(listed(node, f"nodes_{side}nodeids"))
        return padded(np.where(is_leaf, numbers + len(modes), numbers))

    sets: list[list[float]] = [[]]
    for value in listed(node, "membership_values"):
        if math.isnan(value):
            sets.append([])
        else:
            sets[-1].append(value)
    testers = [number for number, mode in enumerate(modes) if mode == MEMBER]
    return Ensemble(
        roots=listed(node, "tree_roots"),
        modes=np.array(modes + [LEAF] * leaf_count),
        features=padded(listed(node, "nodes_featureids")),
        thresholds=padded(listed(node, "nodes_splits")),
        if_true=children("true"),
        if_false=children("false"),
        nan_is_true=padded(listed(node, "nodes_missing_value_tracks_true") or [0] * len(modes)).astype(bool),
        members={tester: sets[place] for place, tester in enumerate(testers)},
        tree_ids=[],
        node_ids=[*range(len(modes)), *range(leaf_count)],
    )


def _is_well_formed(ensemble: Ensemble) -> bool:
    """Whether the arrays fit each other, and every walk from a root ends at a leaf."""
    columns = (ensemble.features, ensemble.thresholds, ensemble.if_true, ensemble.nan_is_true)
    if not ensemble.roots or any(len(column) != len(ensemble.modes) for column in columns):
        return False
    level = np.array(ensemble.roots)
    for _ in ensemble.modes:
        level = level[ensemble.modes[level] != LEAF]
        if not level.size:
            return True
        level = np.union1d(ensemble.if_true[level], ensemble.if_false[level])
    return False
