"""Attention on tensors of the shape [batch, head, position, size]."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .activations import softmax
from .operands import require_shape, wide


def split(hidden: Any, count: int) -> Any:
    """Split [batch, position, hidden] into heads."""
    batch, length, size = hidden.shape
    return hidden.reshape(batch, length, count, size // count).swapaxes(1, 2)


def merged(heads: Any) -> Any:
    batch, count, length, size = heads.shape
    return heads.swapaxes(1, 2).reshape(batch, length, count * size)


def logits(query: Any, key: Any, scale: float) -> Any:
    """Return the scaled products of queries and keys. A scale of 0 stands for the default."""
    require_shape("The key", key, (*query.shape[:2], key.shape[2], query.shape[3]))
    factor = scale or 1 / math.sqrt(query.shape[3])
    return factor * (wide(query) @ wide(key).swapaxes(2, 3))


def biased(scores: Any, bias: Any) -> Any:
    """Add an optional attention bias, which broadcasts over batches and heads only."""
    if bias is None:
        return scores
    require_shape("attention_bias", bias, (*bias.shape[:2], *scores.shape[2:]))
    return scores + np.broadcast_to(wide(bias), scores.shape)


def attended(scores: Any, visible: Any, value: Any, sinks: Any = None) -> Any:
    """Return the values, weighted by the softmax of the visible scores.

    `sinks` has for each head one more score, of no value.
    """
    if not np.broadcast_to(visible, scores.shape).any(axis=-1).all():
        raise NotImplementedError("a query that may attend to nothing, whose result is unspecified")
    require_shape("The value", value, (*scores.shape[:2], scores.shape[3], value.shape[3]))
    scores = np.where(visible, scores, -np.inf)
    if sinks is not None:
        column = np.broadcast_to(wide(sinks)[:, None, None], (*scores.shape[:3], 1))
        scores = np.concatenate([scores, column], axis=3)
    return softmax(scores)[..., : value.shape[2]] @ wide(value)
