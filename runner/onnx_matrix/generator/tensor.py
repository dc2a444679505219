"""A tensor of a graph that is being built, with its right value."""

from dataclasses import dataclass

import numpy as np

from onnx_matrix.generator.sample import FLOATS, TYPES, Array

Shape = tuple[int, ...]

_NAMES = {np.dtype(object if name == "string" else name): name for name in TYPES}
_DTYPES = {name: dtype for dtype, name in _NAMES.items()}


class Rejected(Exception):
    """What was drawn is not valid, or the specification does not settle its result. Another is drawn."""


def require(condition: object, reason: str = "a constraint is not met") -> None:
    """Reject what is being built unless the condition holds."""
    if not condition:
        raise Rejected(reason)


def type_of(array: Array) -> str:
    """Return the name of an array's element type."""
    require(array.dtype in _NAMES, "a type that is not generated")
    return _NAMES[array.dtype]


def as_type(values: object, dtype: str) -> Array:
    """Return the values as an array of the named type."""
    return np.asarray(values).astype(_DTYPES[dtype])


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    array: Array
    dtype: str
    error: Array | None = None
    """How far rounding may move each element in a correct runtime. None if the value is exact."""
    coarsest: str = "float64"
    """The least precise float type on the way to this tensor."""

    @property
    def shape(self) -> Shape:
        return self.array.shape

    @property
    def rank(self) -> int:
        return self.array.ndim

    @property
    def size(self) -> int:
        return self.array.size

    @property
    def is_float(self) -> bool:
        return self.dtype in FLOATS
