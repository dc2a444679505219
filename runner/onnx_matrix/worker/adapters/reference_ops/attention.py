"""Attention, QAttention and MultiHeadAttention of com.microsoft."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np

from . import heads
from .operands import for_products, plus_bias, require_shape, wide

# From here down a masked key has no weight, whether the value is added to its score or replaces it.
_MASKING = -1000
# At a bias of this size, float32 keeps too little of the scores for any result to be the right one.
_SWAMPING = 1000


class _Options(NamedTuple):
    scale: float
    unidirectional: int
    mask_filter_value: float


def attention(
    x: Any,
    weights: Any,
    bias: Any = None,
    mask: Any = None,
    past: Any = None,
    attention_bias: Any = None,
    *,
    num_heads: int,
    qkv_hidden_sizes: Sequence[int] = (),
    scale: float = 0.0,
    unidirectional: int = 0,
    mask_filter_value: float = -10000.0,
    do_rotary: int = 0,
    past_present_share_buffer: int = 0,
) -> Any:
    if do_rotary or past_present_share_buffer:
        raise NotImplementedError("do_rotary or past_present_share_buffer")
    projected = plus_bias(for_products(x) @ for_products(weights), bias)
    parts = np.split(projected, np.cumsum(qkv_hidden_sizes)[:2] if qkv_hidden_sizes else 3, axis=2)
    query, key, value = [heads.split(part, num_heads) for part in parts]
    past_key, past_value = (None, None) if past is None else past
    key = _after(past_key, key)
    value = _after(past_value, value)
    y = _attend(query, key, value, mask, attention_bias, _Options(scale, unidirectional, mask_filter_value))
    present = np.stack([key, value]).astype(x.dtype) if key.shape == value.shape else None
    return y.astype(x.dtype), present


def quantised_attention(
    x: Any,
    weights: Any,
    bias: Any,
    x_scale: Any,
    weight_scale: Any,
    mask: Any = None,
    x_zero: Any = None,
    weight_zero: Any = None,
    past: Any = None,
    *,
    num_heads: int,
    scale: float = 0.0,
    unidirectional: int = 0,
    mask_filter_value: float = -10000.0,
) -> Any:
    results = attention(
        _dequantised(x, x_scale, x_zero),
        _dequantised(weights, weight_scale, weight_zero),
        bias,
        mask,
        past,
        num_heads=num_heads,
        scale=scale,
        unidirectional=unidirectional,
        mask_filter_value=mask_filter_value,
    )
    return tuple(result.astype(bias.dtype) for result in results)


def _dequantised(steps: Any, scale: Any, zero: Any) -> Any:
    centred = wide(steps) if zero is None else wide(steps) - wide(zero)
    return centred * wide(scale)


def multi_head_attention(
    query: Any,
    key: Any = None,
    value: Any = None,
    bias: Any = None,
    mask: Any = None,
    attention_bias: Any = None,
    past_key: Any = None,
    past_value: Any = None,
    *,
    num_heads: int,
    scale: float = 0.0,
    unidirectional: int = 0,
    mask_filter_value: float = -10000.0,
) -> Any:
    dtype = query.dtype
    if query.ndim != 3 or key is None or value is None:
        raise NotImplementedError("packed operands")
    if key.ndim == 4:
        query, key, value = _with_projected_keys(query, key, value, bias, num_heads)
    else:
        query, key, value = _in_heads([query, key, value], bias, num_heads)
    if unidirectional and query.shape[2] != key.shape[2]:
        raise NotImplementedError("unidirectional cross attention")
    key = _after(past_key, key)
    value = _after(past_value, value)
    y = _attend(query, key, value, mask, attention_bias, _Options(scale, unidirectional, mask_filter_value))
    return y.astype(dtype), key.astype(dtype), value.astype(dtype)


def _in_heads(operands: Sequence[Any], bias: Any, count: int) -> list[Any]:
    """Give the query, the key and the value each its part of the bias, and split them into heads."""
    ends = np.cumsum([operand.shape[2] for operand in operands])
    require_shape("The bias", bias, (ends[-1],))
    biases = [None] * 3 if bias is None else np.split(bias, ends[:2])
    return [heads.split(plus_bias(wide(operand), part), count) for operand, part in zip(operands, biases)]


def _with_projected_keys(query: Any, key: Any, value: Any, bias: Any, count: int) -> list[Any]:
    """Return the three in heads, where the key and the value come from a cache and are so already."""
    if bias is not None:
        bias, others = np.split(bias, [query.shape[2]])
        if others.any():
            raise NotImplementedError("a bias for keys and values that come from a cache")
    return [heads.split(plus_bias(wide(query), bias), count), key, value]


def _after(past: Any, new: Any) -> Any:
    return new if past is None else np.concatenate([wide(past), wide(new)], axis=2)


def _attend(query: Any, key: Any, value: Any, mask: Any, bias: Any, options: _Options) -> Any:
    scores = heads.biased(heads.logits(query, key, options.scale), bias)
    batch, _, length, total = scores.shape
    visible = np.ones((length, total), bool)
    if options.unidirectional:
        visible = np.tril(visible, total - length)
    if mask is not None:
        if options.mask_filter_value > _MASKING:
            raise NotImplementedError(f"the mask_filter_value {options.mask_filter_value}")
        visible = visible & _unmasked(mask, batch, length, total)
    if bias is not None and not (visible & (wide(bias) > -_SWAMPING)).any(axis=-1).all():
        raise NotImplementedError("a query that may attend to nothing, whose result is unspecified")
    return heads.merged(heads.attended(scores, visible, value))


def _unmasked(mask: Any, batch: int, length: int, total: int) -> Any:
    """Return which keys a mask leaves, in a shape that broadcasts to that of the scores."""
    if mask.shape in ((batch, total), (batch, length, total)) and np.isin(mask, (0, 1)).all():
        return mask.reshape(batch, 1, -1, total) == 1
    if mask.shape in ((batch,), (2 * batch,)) and ((mask >= 0) & (mask <= total)).all():
        bounds = mask.reshape(-1, batch, 1, 1, 1)
        starts = bounds[1] if len(bounds) == 2 else 0
        return (starts <= np.arange(total)) & (np.arange(total) < bounds[0])
    raise NotImplementedError(f"this mask of the shape {list(mask.shape)}")


OPERATORS = {
    "Attention": attention,
    "MultiHeadAttention": multi_head_attention,
    "QAttention": quantised_attention,
}
