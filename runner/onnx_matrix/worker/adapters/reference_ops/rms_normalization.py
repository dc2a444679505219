"""SimplifiedLayerNormalization, which ONNX Runtime defines in the standard domain."""

from __future__ import annotations

from typing import Any

import numpy as np

from .operands import wide


def inverse_rms(values: Any, epsilon: float, axis: int = -1) -> Any:
    """Return 1 over the root mean square of the axes from `axis` on, which are kept."""
    axes = tuple(range(values.ndim)[axis:])
    return 1 / np.sqrt(np.square(values).mean(axis=axes, keepdims=True) + epsilon)


def simplified_layer_normalization(
    x: Any, scale: Any, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Any:
    if not -x.ndim <= axis < x.ndim:
        raise ValueError(f"An input of rank {x.ndim} has no axis {axis}.")
    factor = inverse_rms(wide(x), epsilon, axis)
    y = wide(x) * factor * np.broadcast_to(wide(scale), x.shape)
    return y.astype(scale.dtype), factor.astype(np.float32) if stash_type == 1 else None


OPERATORS = {"SimplifiedLayerNormalization": simplified_layer_normalization}
