"""GroupQueryAttention of com.microsoft, with a cache of floats."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from . import heads
from .operands import require_shape
from .rotary import rotated


def group_query_attention(
    query: Any,
    key: Any,
    value: Any,
    past_key: Any,
    past_value: Any,
    seqlens_k: Any,
    total_sequence_length: Any,
    cosines: Any = None,
    sines: Any = None,
    position_ids: Any = None,
    attention_bias: Any = None,
    head_sink: Any = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    scale: float = 0.0,
    softcap: float = 0.0,
    causal: int = 1,
    local_window_size: int = -1,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    smooth_softmax: int = -1,
) -> Any:
    dtype = query.dtype
    if not causal or local_window_size == 0:
        raise NotImplementedError("causal or local_window_size 0")
    query, key, value = _in_heads([query, key, value], num_heads, kv_num_heads)
    total = int(total_sequence_length.item())
    positions = _positions(seqlens_k, total, query)
    if do_rotary:
        angles = _rotary_positions(position_ids, positions, total)
        query = rotated(query, angles, cosines, sines, rotary_interleaved)
        key = rotated(key, angles, cosines, sines, rotary_interleaved)
    present_key = _present(past_key, key, positions, total)
    present_value = _present(past_value, value, positions, total)
    group = num_heads // kv_num_heads
    scores = heads.logits(query, present_key[:, :, :total].repeat(group, axis=1), scale)
    if softcap:
        scores = softcap * np.tanh(scores / softcap)
    scores = heads.biased(scores, attention_bias)
    ages = positions[:, None, :, None] - np.arange(total)
    visible = ages >= 0
    if local_window_size > 0:
        visible &= ages < local_window_size
    require_shape("head_sink", head_sink, (num_heads,))
    if head_sink is None and smooth_softmax == 1:
        head_sink = np.zeros(num_heads)
    y = heads.attended(scores, visible, present_value[:, :, :total].repeat(group, axis=1), head_sink)
    return heads.merged(y).astype(dtype), present_key.astype(dtype), present_value.astype(dtype)


def _in_heads(operands: Sequence[Any], count: int, kv_count: int) -> list[Any]:
    """Split the query, the key and the value into heads. With no key, the query holds all three."""
    query, key, value = operands
    if key is None:
        return np.split(heads.split(query, count + 2 * kv_count), [count, count + kv_count], axis=1)
    if key.shape[1] != query.shape[1]:
        raise NotImplementedError("keys of another length than the queries")
    require_shape("The value", value, key.shape)
    return [heads.split(query, count), heads.split(key, kv_count), heads.split(value, kv_count)]


def _positions(seqlens_k: Any, total: int, query: Any) -> Any:
    """Return the position of each new token, as [batch, token]."""
    batch, _, length, _ = query.shape
    lengths = seqlens_k.reshape(batch, 1) + 1
    if (lengths < length).any():
        raise NotImplementedError("padded queries, whose results are unspecified")
    if lengths.max() != total:
        raise NotImplementedError("a total_sequence_length that is not the longest sequence's")
    if batch > 1 and 1 < length < total:
        raise NotImplementedError("a batch of prompts that follow a past")
    return lengths - length + np.arange(length)


def _rotary_positions(position_ids: Any, positions: Any, total: int) -> Any:
    if position_ids is None:
        return positions
    require_shape("position_ids", position_ids, positions.shape)
    is_first_prompt = positions.shape[1] == total
    if is_first_prompt and not np.array_equal(position_ids, positions):
        raise NotImplementedError("position_ids of its own in a first prompt")
    return position_ids


def _present(past: Any, new: Any, positions: Any, total: int) -> Any:
    """Return the cache with the new tokens at their positions. What lies after them is zero."""
    batch, count, _, size = new.shape
    if past is None:
        past = np.zeros((batch, count, 0, size), new.dtype)
    if past.dtype.itemsize == 1:
        raise NotImplementedError("a quantised cache")
    require_shape("The past", past, (batch, count, past.shape[2], size))
    present = np.zeros((batch, count, max(total, past.shape[2]), size))
    for row, places in enumerate(positions):
        if places[0] > past.shape[2]:
            raise ValueError(f"seqlens_k counts {places[0]} past tokens, and there are {past.shape[2]}.")
        present[row, :, : places[0]] = past[row, :, : places[0]]
        present[row, :, places[0] : places[-1] + 1] = new[row]
    return present


OPERATORS = {"GroupQueryAttention": group_query_attention}
