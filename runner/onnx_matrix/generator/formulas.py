"""Operators that the generator computes itself.

The reference has Gelu and GroupNormalization only inside a whole model, where it knows their operands' types.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from onnx_matrix.generator.sample import Array
from onnx_matrix.worker.adapters.reference_ops import pools
from onnx_matrix.worker.adapters.reference_ops.windows import axes_of

_erf = np.vectorize(math.erf, otypes=[np.float64])


def average_pool(x: Array, *, kernel_shape: list[int], count_include_pad: int = 0, **placement: Any) -> Array:
    """Count only the node's own padding. The reference of onnx 1.24 counts what `ceil_mode` adds."""
    axes = axes_of(x.shape[2:], kernel_shape, **placement)
    return np.asarray(pools.window_sums(x, axes) / pools.counts(axes, bool(count_include_pad)))


def gelu(x: Array, *, approximate: str = "none") -> Array:
    if approximate == "tanh":
        return np.asarray(x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))))
    return np.asarray(x / 2 * (1 + _erf(x / math.sqrt(2))))


def group_normalization(
    x: Array, scale: Array, bias: Array, *, num_groups: int, epsilon: float = 1e-5
) -> Array:
    groups = x.reshape(x.shape[0], num_groups, -1)
    centred = groups - groups.mean(axis=2, keepdims=True)
    standard = centred / np.sqrt(groups.var(axis=2, keepdims=True) + epsilon)
    for_channels = (-1, *[1] * (x.ndim - 2))
    return np.asarray(standard.reshape(x.shape) * scale.reshape(for_channels) + bias.reshape(for_channels))


OPERATORS: dict[str, Callable[..., Array]] = {
    "AveragePool": average_pool,
    "Gelu": gelu,
    "GroupNormalization": group_normalization,
}
