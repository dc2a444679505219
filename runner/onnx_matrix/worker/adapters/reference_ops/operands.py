"""Checks and conversions of operands.

numpy broadcasts shapes and wraps indices that a specification forbids. An answer for such operands would make
a runtime that rightly refuses them look wrong.
"""

from __future__ import annotations

from typing import Any

import numpy as np


def wide(array: Any) -> Any:
    """Return a tensor or an attribute's numbers in float64."""
    return np.asarray(array).astype(np.float64)


def for_products(array: Any) -> Any:
    """Return a tensor in float32 unless it is float64. Large products are too slow to widen further."""
    return array if array.dtype == np.float64 else array.astype(np.float32, copy=False)


def require_shape(name: str, array: Any, *shapes: tuple[int, ...]) -> None:
    """Raise unless the operand is omitted or has one of these shapes."""
    if array is not None and array.shape not in shapes:
        allowed = " or ".join(str(list(map(int, shape))) for shape in shapes)
        raise ValueError(f"{name} has the shape {list(array.shape)}, and must have {allowed}.")


def plus_bias(values: Any, bias: Any) -> Any:
    """Add an optional vector along the last axis."""
    require_shape("The bias", bias, values.shape[-1:])
    return values if bias is None else values + bias.astype(values.dtype)


def rows_at(table: Any, indices: Any) -> Any:
    """Return a table's rows at indices that may not be negative."""
    if (indices < 0).any():
        raise ValueError(f"The index {indices.min()} is negative.")
    return table[indices]


def as_rows(x: Any) -> Any:
    """Return features as [N, C], where a vector is one row."""
    if x.ndim not in (1, 2):
        raise NotImplementedError(f"an input of rank {x.ndim}")
    return np.atleast_2d(x)
