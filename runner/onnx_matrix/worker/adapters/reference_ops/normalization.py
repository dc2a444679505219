"""The layer normalisations of com.microsoft, each fused with the sum before it."""

from __future__ import annotations

from typing import Any

import numpy as np

from .operands import plus_bias, require_shape, rows_at, wide
from .rms_normalization import inverse_rms


def skip_layer_normalization(
    x: Any, skip: Any, gamma: Any, beta: Any = None, bias: Any = None, *, epsilon: float = 1e-12
) -> Any:
    """Outputs 1 and 2 are statistics for training, whose shapes are unspecified."""
    total = _skip_sum(x, skip, bias)
    return _normalized(total, gamma, beta, epsilon).astype(x.dtype), None, None, total.astype(x.dtype)


def skip_simplified_layer_normalization(
    x: Any, skip: Any, gamma: Any, bias: Any = None, *, epsilon: float = 1e-12
) -> Any:
    total = _skip_sum(x, skip, bias)
    return _scaled(total, gamma, epsilon).astype(x.dtype), None, None, total.astype(x.dtype)


def embed_layer_normalization(
    input_ids: Any,
    segment_ids: Any,
    words: Any,
    positions: Any,
    segments: Any,
    gamma: Any,
    beta: Any,
    mask: Any = None,
    position_ids: Any = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> Any:
    batch, length = input_ids.shape
    require_shape("segment_ids", segment_ids, (batch, length))
    require_shape("mask", mask, (batch, length))
    require_shape("position_ids", position_ids, (batch, length), (1, length))
    if position_ids is None:
        position_ids = np.arange(length)
    total = wide(rows_at(words, input_ids)) + wide(rows_at(positions, position_ids))
    if segment_ids is not None:
        total += wide(rows_at(segments, segment_ids))
    y = _normalized(total, gamma, beta, epsilon)
    mask_index = np.zeros(batch, np.int32) if mask is None else _word_counts(mask)
    return y.astype(words.dtype), mask_index, total.astype(words.dtype)


def _word_counts(mask: Any) -> Any:
    """Return the length of each row of a mask, or None unless the rows are ones followed by zeros.

    The specification asks both for the first zero's position and for the number of words.
    """
    counts = (mask == 1).sum(axis=1, dtype=np.int32)
    is_padded_at_the_end = np.array_equal(mask, np.arange(mask.shape[1]) < counts[:, None])
    return counts if is_padded_at_the_end else None


def _skip_sum(x: Any, skip: Any, bias: Any) -> Any:
    if x.ndim not in (2, 3):
        raise ValueError(f"The input has rank {x.ndim}, and must have 2 or 3.")
    require_shape("skip", skip, x.shape, x.shape[-2:], (1, *x.shape[1:]))
    return plus_bias(wide(x) + wide(skip), bias)


def _normalized(total: Any, gamma: Any, beta: Any, epsilon: float) -> Any:
    return plus_bias(_scaled(total - total.mean(axis=-1, keepdims=True), gamma, epsilon), beta)


def _scaled(values: Any, gamma: Any, epsilon: float) -> Any:
    require_shape("gamma", gamma, values.shape[-1:])
    return values * inverse_rms(values, epsilon) * wide(gamma)


OPERATORS = {
    "EmbedLayerNormalization": embed_layer_normalization,
    "SkipLayerNormalization": skip_layer_normalization,
    "SkipSimplifiedLayerNormalization": skip_simplified_layer_normalization,
}
