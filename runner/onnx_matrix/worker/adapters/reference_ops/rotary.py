"""RotaryEmbedding of com.microsoft."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import heads
from .operands import require_shape, rows_at, wide


def rotated(x: Any, positions: Any, cosines: Any, sines: Any, interleaved: int) -> Any:
    """Rotate as many leading pairs of each head as the tables have columns.

    `x` is [batch, head, position, size], and `positions` is [batch or 1, position].
    """
    require_shape("sin_cache", sines, cosines.shape)
    pairs = cosines.shape[1]
    if 2 * pairs > x.shape[3]:
        raise ValueError(f"cos_cache has {pairs} columns for heads of size {x.shape[3]}.")
    cosine = wide(rows_at(cosines, positions))[:, None]
    sine = wide(rows_at(sines, positions))[:, None]
    if interleaved:
        real, imaginary = slice(0, 2 * pairs, 2), slice(1, 2 * pairs, 2)
    else:
        real, imaginary = slice(0, pairs, 1), slice(pairs, 2 * pairs, 1)
    x = wide(x)
    y = x.copy()
    y[..., real] = x[..., real] * cosine - x[..., imaginary] * sine
    y[..., imaginary] = x[..., real] * sine + x[..., imaginary] * cosine
    return y


def rotary_embedding(
    x: Any,
    position_ids: Any,
    cosines: Any,
    sines: Any,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    is_packed_batching: int = 0,
    scale: float = 1.0,
) -> Any:
    if is_packed_batching or scale != 1:
        raise NotImplementedError("is_packed_batching or a scale")
    in_heads = x if x.ndim == 4 else heads.split(x, num_heads or x.shape[2] // (2 * cosines.shape[1]))
    batch, _, length, size = in_heads.shape
    if 2 * cosines.shape[1] != (rotary_embedding_dim or size):
        raise NotImplementedError("caches of another width than the rotation")
    require_shape("position_ids", position_ids, (), (1,), (batch, length))
    if position_ids.ndim < 2:
        position_ids = position_ids + np.arange(length)[None]
    y = rotated(in_heads, position_ids, cosines, sines, interleaved)
    return (y if x.ndim == 4 else heads.merged(y)).astype(x.dtype)


OPERATORS = {"RotaryEmbedding": rotary_embedding}
