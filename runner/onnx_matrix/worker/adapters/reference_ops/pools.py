"""LpPool and MaxPool. The reference's own misplace their padding."""

from __future__ import annotations

import functools
from typing import Any, Sequence

import numpy as np

from .windows import Axis, axes_of, padded, taps


def lp_pool(x: Any, *, kernel_shape: Sequence[int], p: float = 2, **placement: Any) -> Any:
    axes = axes_of(x.shape[2:], kernel_shape, **placement)
    return (window_sums(np.abs(x.astype(np.float64)) ** p, axes) ** (1 / p)).astype(x.dtype)


def max_pool(x: Any, *, kernel_shape: Sequence[int], storage_order: int = 0, **placement: Any) -> Any:
    """Return each window's largest element, and the index of the first such in the flattened input."""
    axes = axes_of(x.shape[2:], kernel_shape, **placement)
    shape = (*x.shape[:2], *counts(axes, with_padding=False).shape)
    values = padded(x, axes, 0)
    places = padded(_places(x.shape, storage_order), axes, -1)
    largest = np.zeros(shape, x.dtype)
    indices = np.full(shape, -1, np.int64)
    for tap in taps(axes):
        is_larger = (indices < 0) | (values[tap] > largest) | (largest != largest)
        is_taken = is_larger & (places[tap] >= 0)
        np.copyto(largest, values[tap], where=is_taken)
        np.copyto(indices, places[tap], where=is_taken)
    return largest, indices


def window_sums(x: Any, axes: Sequence[Axis]) -> Any:
    values = padded(x, axes, 0)
    return sum(values[tap] for tap in taps(axes))


def counts(axes: Sequence[Axis], with_padding: bool) -> Any:
    """Return how many elements each window holds. What lies beyond the padding never counts."""
    along_axes = []
    for axis in axes:
        starts = np.arange(axis.count) * axis.stride - axis.before
        places = starts[:, None] + np.arange(axis.kernel) * axis.dilation
        low, high = (-axis.before, axis.length + axis.after) if with_padding else (0, axis.length)
        along_axes.append(((places >= low) & (places < high)).sum(axis=1))
    totals = functools.reduce(np.multiply.outer, along_axes)
    if not totals.all():
        raise NotImplementedError("a window that holds only padding")
    return totals


def _places(shape: Sequence[int], storage_order: int) -> Any:
    """Number the elements. With `storage_order`, the first spatial axis is the fastest within an image."""
    numbers = np.arange(np.prod(shape), dtype=np.int64)
    if not storage_order:
        return numbers.reshape(shape)
    reversed_images = numbers.reshape(*shape[:2], *shape[:1:-1])
    return reversed_images.transpose(0, 1, *range(len(shape) - 1, 1, -1))


OPERATORS = {"LpPool": lp_pool, "MaxPool": max_pool}
