"""Decision trees as flat arrays, walked for all rows and trees at once."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

# In the order of TreeEnsemble's enumeration, which has no leaves among its nodes.
MODES = (
    "BRANCH_LEQ",
    "BRANCH_LT",
    "BRANCH_GTE",
    "BRANCH_GT",
    "BRANCH_EQ",
    "BRANCH_NEQ",
    "BRANCH_MEMBER",
    "LEAF",
)
MEMBER = MODES.index("BRANCH_MEMBER")
LEAF = MODES.index("LEAF")
_COMPARISONS = (np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal)
# For each aggregate, how it takes in one more vote, and the value that it starts from.
_AGGREGATES: dict[str, tuple[Any, float]] = {
    "AVERAGE": (np.add, 0),
    "SUM": (np.add, 0),
    "MIN": (np.minimum, np.inf),
    "MAX": (np.maximum, -np.inf),
}
_WALKS_AT_ONCE = 1 << 16


class Forest(NamedTuple):
    """`roots` has a position for each tree, and the other arrays an entry for each node."""

    roots: Any
    modes: Any
    features: Any
    thresholds: Any
    if_true: Any
    if_false: Any
    missing_is_true: Any
    members: frozenset[tuple[int, float]] = frozenset()
    """The position of a BRANCH_MEMBER node, with each value of its set."""


class Votes(NamedTuple):
    """For each vote, the position of its leaf, its target and its weight."""

    leaves: Any
    targets: Any
    weights: Any


def scores(forest: Forest, votes: Votes, rows: Any, target_count: int, aggregate: str) -> Any:
    """Return the aggregate of each row's votes for each target, or 0 where there is none.

    Sums are in the model's precision and in the order of the trees. A forest's votes often tie, and a wider
    sum would break those ties by the rounding errors of the weights.
    """
    if ((votes.targets < 0) | (votes.targets >= target_count)).any():
        raise ValueError(f"A leaf votes for a target that is not among the {target_count}.")
    if (forest.features[forest.modes != LEAF] < 0).any():
        raise ValueError("A node tests a negative feature.")
    dtype = np.float64 if np.float64 in (rows.dtype, votes.weights.dtype) else np.float32
    if rows.dtype.kind == "i":
        rows = rows.astype(forest.thresholds.dtype)
    take_in, start = _AGGREGATES[aggregate]
    totals: Any = np.full(len(rows) * target_count, start, dtype)
    has_votes = np.zeros(len(totals), bool)
    index = _VoteIndex(votes.leaves, len(forest.modes))
    tree_count = len(forest.roots)
    step = max(1, _WALKS_AT_ONCE // tree_count)
    for first in range(0, len(rows), step):
        walks, cast = index.votes_at(_leaves(forest, rows[first : first + step]))
        places = (first + walks // tree_count) * target_count + votes.targets[cast]
        take_in.at(totals, places, votes.weights[cast].astype(dtype))
        has_votes[places] = True
    totals[~has_votes] = 0
    if aggregate == "AVERAGE":
        totals /= tree_count
    return totals.reshape(len(rows), target_count)


class _VoteIndex:
    """Finds the votes of leaves, of which each may have any number."""

    def __init__(self, leaves: Any, node_count: int) -> None:
        self._by_leaf = np.argsort(leaves, kind="stable")
        self._counts = np.bincount(leaves, minlength=node_count)
        self._ends = np.cumsum(self._counts)

    def votes_at(self, leaves: Any) -> tuple[Any, Any]:
        """Return, for each vote of these leaves, its leaf's place among them and its own among all votes."""
        counts = self._counts[leaves]
        owners = np.repeat(np.arange(len(leaves)), counts)
        from_end = np.cumsum(counts)[owners] - np.arange(len(owners))
        return owners, self._by_leaf[self._ends[leaves][owners] - from_end]


def _leaves(forest: Forest, rows: Any) -> Any:
    """Return the leaf at which each row ends in each tree, row after row."""
    positions = np.tile(forest.roots, len(rows))
    walking = np.arange(len(positions))
    for _ in range(len(forest.modes)):
        walking = walking[forest.modes[positions[walking]] != LEAF]
        if not len(walking):
            return positions
        nodes = positions[walking]
        values = rows[walking // len(forest.roots), forest.features[nodes]]
        positions[walking] = np.where(
            _holds(forest, nodes, values), forest.if_true[nodes], forest.if_false[nodes]
        )
    raise ValueError("A tree has a cycle.")


def _holds(forest: Forest, nodes: Any, values: Any) -> Any:
    """Return whether each node sends its value along the true branch."""
    modes = forest.modes[nodes]
    holds = np.zeros(len(nodes), bool)
    for mode in np.flatnonzero(np.bincount(modes)):
        chosen = modes == mode
        if mode == MEMBER:
            pairs = zip(nodes[chosen].tolist(), values[chosen].tolist())
            holds[chosen] = [pair in forest.members for pair in pairs]
        else:
            holds[chosen] = _COMPARISONS[mode](values[chosen], forest.thresholds[nodes[chosen]])
    return np.where(np.isnan(values), forest.missing_is_true[nodes], holds)
