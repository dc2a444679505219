"""The linear models of ai.onnx.ml."""

from __future__ import annotations

from typing import Any, Sequence

from .operands import as_rows, plus_bias, wide
from .scores import class_labels, transformed


def regressor(
    x: Any,
    *,
    coefficients: Sequence[float],
    intercepts: Sequence[float] = (),
    targets: int = 1,
    post_transform: str = "NONE",
) -> Any:
    return transformed(_scores(as_rows(x), coefficients, intercepts, targets), post_transform)


def classifier(
    x: Any,
    *,
    coefficients: Sequence[float],
    intercepts: Sequence[float] = (),
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
    multi_class: int = 0,
    post_transform: str = "NONE",
) -> Any:
    """`multi_class` says how the model was trained, and changes no score."""
    labels = class_labels(classlabels_ints, classlabels_strings)
    rows = as_rows(x)
    if len(labels) == 1 or (len(labels) == 2 and len(coefficients) == rows.shape[1]):
        raise NotImplementedError("a single score")
    scores = _scores(rows, coefficients, intercepts, len(labels))
    return labels[scores.argmax(axis=1)], transformed(scores, post_transform)


def _scores(rows: Any, coefficients: Sequence[float], intercepts: Sequence[float], count: int) -> Any:
    products = wide(rows) @ wide(coefficients).reshape(count, -1).T
    return plus_bias(products, wide(intercepts) if intercepts else None)


OPERATORS = {"LinearClassifier": classifier, "LinearRegressor": regressor}
