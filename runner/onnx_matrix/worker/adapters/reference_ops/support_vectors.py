"""The support vector machines of ai.onnx.ml.

The specification only names their attributes. They are those of a LIBSVM model, with `rho` negated.
"""

from __future__ import annotations

import itertools
from typing import Any, Sequence

import numpy as np

from .activations import sigmoid
from .operands import as_rows, require_shape, wide
from .scores import class_labels, transformed

# LIBSVM's constants. Its iteration stops early, so the probabilities depend on them.
_LEAST_PROBABILITY = 1e-7
_TOLERANCE = 0.005
_ITERATIONS = 100


def regressor(
    x: Any,
    *,
    coefficients: Sequence[float],
    rho: Sequence[float],
    support_vectors: Sequence[float] = (),
    n_supports: int = 0,
    kernel_type: str = "LINEAR",
    kernel_params: Sequence[float] = (0, 0, 0),
    one_class: int = 0,
    post_transform: str = "NONE",
) -> Any:
    terms = wide(as_rows(x))
    if n_supports:
        terms = _kernel(terms, wide(support_vectors).reshape(n_supports, -1), kernel_type, kernel_params)
    elif kernel_type != "LINEAR":
        raise NotImplementedError(f"the kernel {kernel_type} and no support vectors")
    scores = terms @ wide(coefficients)[:, None] + rho[0]
    if one_class:
        scores = np.where(scores > 0, 1, -1)
    return transformed(scores, post_transform)


def classifier(
    x: Any,
    *,
    coefficients: Sequence[float],
    rho: Sequence[float],
    support_vectors: Sequence[float] = (),
    vectors_per_class: Sequence[int] = (),
    kernel_type: str = "LINEAR",
    kernel_params: Sequence[float] = (0, 0, 0),
    prob_a: Sequence[float] = (),
    prob_b: Sequence[float] = (),
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
    post_transform: str = "NONE",
) -> Any:
    """Each pair of classes has a decision, and the class that wins the most of them is the label."""
    labels = class_labels(classlabels_ints, classlabels_strings)
    if len(vectors_per_class) != len(labels) or len(labels) < 2:
        raise NotImplementedError("no support vectors for each of several classes")
    vectors = wide(support_vectors).reshape(sum(vectors_per_class), -1)
    kernel = _kernel(wide(as_rows(x)), vectors, kernel_type, kernel_params)
    decisions = _decisions(kernel, wide(coefficients).reshape(len(labels) - 1, -1), vectors_per_class)
    require_shape("rho", wide(rho), decisions.shape[1:])
    decisions += rho
    wins = _by_pair(decisions > 0, len(labels)).sum(axis=2)
    if prob_a:
        chances = sigmoid(-(decisions * prob_a + prob_b)).clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        scores = _coupled(_by_pair(chances, len(labels)))
    elif len(labels) > 2:
        scores = decisions
    elif post_transform == "NONE":
        scores = np.hstack([-decisions, decisions])  # as exporters expect
    else:
        raise NotImplementedError(f"{post_transform} of one score for two classes")
    return labels[wins.argmax(axis=1)], transformed(scores, post_transform)


def _kernel(rows: Any, vectors: Any, kind: str, parameters: Sequence[float]) -> Any:
    """Return the kernel of each row with each support vector."""
    gamma, coef0, degree = wide(parameters)
    products = rows @ vectors.T
    if kind == "LINEAR":
        return products
    if kind == "POLY":
        return (gamma * products + coef0) ** degree
    if kind == "SIGMOID":
        return np.tanh(gamma * products + coef0)
    if kind == "RBF":
        distances = [np.square(vectors - row).sum(axis=1) for row in rows]
        return np.exp(-gamma * np.reshape(distances, products.shape))
    raise NotImplementedError(f"the kernel {kind}")


def _decisions(kernel: Any, coefficients: Any, vectors_per_class: Sequence[int]) -> Any:
    """Return a column for each pair of classes. A vector has a coefficient for each class but its own."""
    bounds = np.cumsum(vectors_per_class)[:-1]
    kernels = np.split(kernel, bounds, axis=1)
    weights = np.split(coefficients, bounds, axis=1)
    columns = []
    for first, second in itertools.combinations(range(len(vectors_per_class)), 2):
        columns.append(kernels[first] @ weights[first][second - 1] + kernels[second] @ weights[second][first])
    return np.stack(columns, axis=1)


def _by_pair(shares: Any, count: int) -> Any:
    """Spread the first class's share in each pair to [N, class, rival]. The second class has the rest."""
    first, second = np.triu_indices(count, 1)
    table = np.zeros((len(shares), count, count))
    table[:, first, second] = shares
    table[:, second, first] = 1 - wide(shares)
    return table


def _coupled(chances: Any) -> Any:
    """Return class probabilities from pairwise ones, by the second method of Wu, Lin and Weng (2004)."""
    rows, count, _ = chances.shape
    classes = np.arange(count)
    form = -chances * chances.swapaxes(1, 2)
    form[:, classes, classes] = np.square(chances).sum(axis=1)
    probabilities = np.full((rows, count), 1 / count)
    for _ in range(max(_ITERATIONS, count)):
        unsettled = np.abs(_residuals(form, probabilities)).max(axis=1) >= _TOLERANCE / count
        if not unsettled.any():
            break
        for each in classes:
            change = -_residuals(form, probabilities)[:, each] / form[:, each, each]
            probabilities[unsettled, each] += change[unsettled]
            probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities


def _residuals(form: Any, probabilities: Any) -> Any:
    """Return Qp - p'Qp, which is zero where p minimises p'Qp."""
    gradient = np.einsum("nij,nj->ni", form, probabilities)
    return gradient - (gradient * probabilities).sum(axis=1, keepdims=True)


OPERATORS = {"SVMClassifier": classifier, "SVMRegressor": regressor}
