"""What the models of ai.onnx.ml do with their raw scores: transforms and class labels."""

from __future__ import annotations

import statistics
from typing import Any, Sequence

import numpy as np

from .activations import sigmoid, softmax
from .operands import wide


def transformed(scores: Any, post_transform: str, dtype: Any = np.float32) -> Any:
    """Apply a `post_transform` to scores of the shape [N, E]."""
    if post_transform not in _TRANSFORMS:
        raise NotImplementedError(f"the post_transform {post_transform}")
    return _TRANSFORMS[post_transform](wide(scores)).astype(dtype)


def class_labels(integers: Sequence[int], strings: Sequence[str]) -> Any:
    """Return whichever list of labels is set, as a tensor."""
    if bool(integers) == bool(strings):
        raise ValueError("Exactly one list of class labels must be set.")
    return np.array(strings, object) if strings else np.array(integers, np.int64)


def _softmax_zero(scores: Any) -> Any:
    """Return the softmax of the scores that are not zero. Zeros stay."""
    if not scores.any(axis=1).all():
        raise NotImplementedError("SOFTMAX_ZERO of a row of zeros")
    return softmax(np.where(scores == 0, -np.inf, scores))


def _probit(scores: Any) -> Any:
    """Return the quantiles of the standard normal distribution."""
    quantiles = np.select([scores == 0, scores == 1], [-np.inf, np.inf], np.nan)
    inside = (scores > 0) & (scores < 1)
    quantiles[inside] = list(map(statistics.NormalDist().inv_cdf, scores[inside].tolist()))
    return quantiles


_TRANSFORMS: dict[str, Any] = {
    "NONE": np.asarray,
    "SOFTMAX": softmax,
    "LOGISTIC": sigmoid,
    "SOFTMAX_ZERO": _softmax_zero,
    "PROBIT": _probit,
}
