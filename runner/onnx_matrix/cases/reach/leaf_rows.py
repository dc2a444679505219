"""Rows of inputs that arrive at a tree ensemble's leaves.

Each column gets a short list of values, one between each two thresholds. A row is the set of values that
each column may still take. A leaf narrows the first row that can reach it, so one row serves many trees.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from onnx_matrix.arrays import Array
from onnx_matrix.cases.generation.draws import Draws
from onnx_matrix.cases.reach.features import Feature, Features
from onnx_matrix.cases.reach.first_sample import FirstSample, Place
from onnx_matrix.graph.trees import EQUAL, LEAF, Ensemble
from onnx_matrix.record import Record

# How far a value stays from every threshold, relatively, so that rounding cannot send it the other way.
_MARGIN = 5e-7
# The same behind arithmetic, where measuring the model's noise moves the value and the constants.
_SCALED_MARGIN = 3e-6
# Rows times trees. It bounds the time of onnx.reference, which walks each tree in Python.
_MAX_WALKS = 150_000
_RETRIES = 3
_ANY = -1

# For each column that is narrowed, the values that it may take, as the bits of an integer.
_Row = dict[Place, int]


class _Steerable(Record):
    """A feature that the ensemble tests, and that follows from one column."""

    place: Place
    outcomes: Array
    """The feature for each of the column's values."""


def table_for(
    ensemble: Ensemble, leaves: set[int], features: Features, first: FirstSample, attempt: int
) -> dict[Place, list[Any]]:
    """Return columns whose rows reach as many of the leaves as the limits allow; none if no row would.

    A later attempt is for the few leaves whose rows were taken out. It gives each several rows of its own.
    """
    nodes_by_feature = defaultdict(list)
    for node in np.flatnonzero(ensemble.modes != LEAF).tolist():
        nodes_by_feature[int(ensemble.features[node])].append(node)
    tested: dict[Place, dict[int, Feature]] = defaultdict(dict)
    for number, feature in enumerate(features):
        if feature and number in nodes_by_feature:
            tested[feature.place][number] = feature
    choices = {}
    steerable = {}
    for place, of_column in tested.items():
        tests = [(feature, nodes_by_feature[number]) for number, feature in of_column.items()]
        values = _values_for(place[0], tests, ensemble, first)
        if values.size:
            choices[place] = values
            for number, feature in of_column.items():
                steerable[number] = _Steerable(place, feature.forward(values))
    if not choices:
        return {}
    limit = min(first.max_rows(name) for name, _ in choices)
    limit = max(1, min(limit, _MAX_WALKS // len(ensemble.roots)))
    rows: list[_Row] = []
    if attempt == 0:
        for root in ensemble.roots:
            _cover_tree(root, ensemble, leaves, steerable, rows, limit)
    elif len(leaves) * _RETRIES <= limit:
        for root in ensemble.roots:
            own_rows: list[_Row] = []
            _cover_tree(root, ensemble, leaves, steerable, own_rows, limit)
            rows += own_rows * _RETRIES
    if not rows:
        return {}
    draws = first.draws(f"leaves/{attempt}")
    return {place: _column(place, values, rows, draws) for place, values in choices.items()}


def _values_for(
    name: str, tests: list[tuple[Feature, list[int]]], ensemble: Ensemble, first: FirstSample
) -> Array:
    """Return the values of one column that the nodes which test it can tell apart."""
    is_text = first.tensors[name].dtype.kind == "O"
    exact: list[Any] = []
    cuts: list[float] = []
    offset = 0.0
    for feature, nodes in tests:
        exact += [key for key in feature.table if isinstance(key, str) == is_text and key == key]
        if feature.table:
            continue
        if is_text:  # a text that is cast to a number
            return np.empty(0)
        offset = max(offset, abs(feature.shift / feature.scale))
        for node in nodes:
            thresholds = feature.backward(np.array(ensemble.members.get(node, [ensemble.thresholds[node]])))
            finite = thresholds[np.isfinite(thresholds)].tolist()
            if ensemble.modes[node] < EQUAL:
                cuts += finite
            else:
                exact += [*finite, *(value + 1 for value in finite)]
    if is_text or not cuts:
        return first.fit(name, sorted(set(exact)))
    ordered = np.unique(cuts)
    values = np.unique(first.fit(name, np.append(_between(ordered, first.tensors[name]), exact)))
    is_plain = all(feature.is_plain for feature, _ in tests)
    if is_plain and values.dtype.kind != "f":
        return values
    return values[_is_clear_of(values, ordered, offset, _MARGIN if is_plain else _SCALED_MARGIN)]


def _between(cuts: Array, like: Array) -> Array:
    """Return a number below the sorted cuts, one between each two, and one above."""
    if like.dtype.kind != "f":
        return np.concatenate([np.floor(cuts) + step for step in (-1, 0, 1, 2)])
    beyond = max(cuts[-1] - cuts[0], np.abs(cuts).max()) / 16 or 1.0
    return np.concatenate([[cuts[0] - beyond], (cuts[:-1] + cuts[1:]) / 2, [cuts[-1] + beyond]])


def _is_clear_of(values: Array, cuts: Array, offset: float, margin: float) -> Array:
    """Return which values are further than rounding from every one of the sorted cuts."""
    exact = values.astype(np.float64)
    margins = margin * (np.abs(exact) + offset)
    below = np.searchsorted(cuts, exact - margins, "left")
    return np.asarray(below == np.searchsorted(cuts, exact + margins, "right"))


def _cover_tree(
    root: int,
    ensemble: Ensemble,
    leaves: set[int],
    steerable: dict[int, _Steerable],
    rows: list[_Row],
    limit: int,
) -> None:
    """Narrow a row for each of the leaves in one tree, and add a row where none can reach it."""
    taken: set[int] = set()
    seen: set[int] = set()
    # A node, what the path to it demands, and the rows that can follow that path.
    waiting: list[tuple[int, _Row, list[int]]] = [(root, {}, list(range(len(rows))))]
    while waiting:
        node, path, able = waiting.pop()
        if node in seen or (not able and len(rows) >= limit):
            continue
        seen.add(node)
        if node in leaves:
            _give_row(path, [number for number in able if number not in taken], rows, taken, limit)
        if ensemble.modes[node] == LEAF:
            continue
        children = (int(ensemble.if_true[node]), int(ensemble.if_false[node]))
        feature = steerable.get(int(ensemble.features[node]))
        if feature is None:
            waiting += [(child, path, able) for child in children]
            continue
        is_true = ensemble.test(node, feature.outcomes)
        place = feature.place
        for child, goes_there in zip(children, (is_true, ~is_true), strict=True):
            if allowed := path.get(place, _ANY) & _as_bits(goes_there):
                still_able = [number for number in able if rows[number].get(place, _ANY) & allowed]
                waiting.append((child, path | {place: allowed}, still_able))


def _give_row(path: _Row, free: list[int], rows: list[_Row], taken: set[int], limit: int) -> None:
    """Narrow the first of the free rows to the path, or else add a row."""
    if free:
        taken.add(free[0])
        row = rows[free[0]]
        for place, allowed in path.items():
            row[place] = row.get(place, _ANY) & allowed
    elif len(rows) < limit:
        rows.append(dict(path))


def _as_bits(flags: Array) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _column(place: Place, values: Array, rows: list[_Row], draws: Draws) -> list[Any]:
    """Pick each row's value. It is its least or its greatest, where a threshold that has moved shows."""
    picks = draws.integers(len(rows), 0, 2 * len(values) - 1).tolist()
    column = []
    for row, pick in zip(rows, picks, strict=True):
        allowed = row.get(place, 1 << pick // 2)
        if pick % 2:
            allowed &= -allowed  # its lowest bit
        column.append(values[allowed.bit_length() - 1])
    return column
