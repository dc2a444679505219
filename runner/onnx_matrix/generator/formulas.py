"""Operators that onnx.reference computes only inside a whole model, where it knows their operands' types."""

import math
from collections.abc import Callable

import numpy as np

from onnx_matrix.generator.sample import Array

_erf = np.vectorize(math.erf, otypes=[np.float64])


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


OPERATORS: dict[str, Callable[..., Array]] = {"Gelu": gelu, "GroupNormalization": group_normalization}
