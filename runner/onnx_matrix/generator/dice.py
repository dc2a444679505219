"""Seeded draws of choices, shapes, types and values."""

import math
import random
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from onnx_matrix.generator.sample import FLOATS, Array, Support
from onnx_matrix.generator.tensor import Shape, as_type, require

Item = TypeVar("Item")

_SHORT = (1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6)
# On both sides of the widths of vector registers, where a kernel changes from its loop to its tail.
_LONG = (7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 129, 257)
_MOST_ELEMENTS = 400
# Other types have a weight of 1.
_TYPE_WEIGHTS = {"float32": 14, "float64": 3, "float16": 3, "int64": 4, "int32": 3, "bool": 2}
_WORDS = ("", "a", "A", "b", "ab", "a b", " a", "b,a,,c", "é", "a text too long to be stored in place")
_FLOAT_EDGES = {
    "float16": (1e-3, 12.0, 100.0, 2048.0, 6e4),
    "float32": (1e-30, 1e-8, 20.0, 90.0, 200.0, 1e4, 2.0**23 + 1, 2.0**31, 1e10, 1e30),
    "float64": (1e-60, 1e-8, 1 + 2.0**-30, 90.0, 200.0, 2.0**24 + 1, 2.0**31, 2.0**52 + 1, 1e60),
}
_COMMON_FLOAT_EDGES = (0.0, 0.5, 1.0, 1.5, 2.5)
# Where a narrower integer, a float32 or a float64 stops holding an integer.
_POWERS = (7, 8, 15, 16, 24, 31, 32, 53, 60)


class Dice:
    """Every draw for one sample. The same key gives the same draws."""

    def __init__(self, key: str, support: Support) -> None:
        self.support = support
        self.random = random.Random(key)
        self.numpy = np.random.default_rng(self.random.getrandbits(64))

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def choice(self, items: Sequence[Item]) -> Item:
        require(len(items), "there is nothing to choose from")
        return self.random.choice(items)

    def maybe(self, item: Item, probability: float = 0.5) -> Item | None:
        """Return the item, or else None, which leaves an attribute or an input out."""
        return item if self.chance(probability) else None

    def option(self, *items: Item) -> Item | None:
        """Return one of the items or None, each as often."""
        return self.choice([None, *items])

    def integer(self, low: int, high: int) -> int:
        """Return an integer from `low` to `high`, both included."""
        require(low <= high, "there is nothing to choose from")
        return self.random.randint(low, high)

    def permutation(self, count: int) -> list[int]:
        return self.random.sample(range(count), count)

    def axis(self, rank: int) -> int:
        """Return an axis, counted from either end."""
        return self.integer(-rank, rank - 1)

    def axes(self, rank: int) -> list[int]:
        """Return one or more different axes in any order, each counted from either end."""
        chosen = self.permutation(rank)[: self.integer(1, rank)]
        return [self.choice([axis, axis - rank]) for axis in chosen]

    def dtype(self, types: Sequence[str] = FLOATS) -> str:
        """Return one of these types that the cell takes, and the common ones more often."""
        taken = [name for name in types if name in self.support.types]
        require(taken, "the cell takes none of the types")
        return self.random.choices(taken, [_TYPE_WEIGHTS.get(name, 1) for name in taken])[0]

    def length(self) -> int:
        """Return the length of an axis: mostly short, and at times near a vector's width."""
        return self.choice(_LONG if self.chance(0.15) else _SHORT)

    def shape(self, rank: int) -> Shape:
        """Return a shape of a few hundred elements at most, and not an empty one."""
        while True:
            shape = tuple(self.length() for _ in range(rank))
            if math.prod(shape) <= _MOST_ELEMENTS:
                return shape

    def narrower(self, shape: Shape) -> Shape:
        """Return a shape that broadcasts to this one without changing it."""
        if self.chance(0.35):
            return shape
        kept = shape[self.integer(0, len(shape)) :]
        return tuple(self.choice([length, length, 1]) for length in kept)

    def partner(self, shape: Shape) -> Shape:
        """Return a shape that broadcasts with this one, and may add to its rank or its lengths."""
        if self.chance(0.75):
            return self.narrower(shape)
        leading = self.choice([(), (1,), (1, 1), (2,)])
        return leading + tuple(self.choice([1, 3 if length == 1 else length]) for length in shape)

    def array(self, dtype: str, shape: Sequence[int], low: float = -4, high: float = 4) -> Array:
        """Return ordinary values from `low` to `high`. Floats are often quarters, whose sums are exact."""
        if dtype == "bool":
            return np.asarray(self.numpy.random(shape) < self.choice([0.5, 0.5, 0.1, 0.9]))
        if dtype == "string":
            return self.among(_WORDS, dtype, shape)
        if dtype not in FLOATS:
            limits = np.iinfo(dtype)
            lowest = max(math.ceil(low), limits.min)
            highest = min(math.floor(high), limits.max)
            require(lowest <= highest, "the type has no value in the range")
            return as_type(self.numpy.integers(lowest, highest, shape, endpoint=True), dtype)
        if high - low >= 1 and self.chance(0.4):
            quarters = self.numpy.integers(math.ceil(low * 4), math.floor(high * 4), shape, endpoint=True)
            return as_type(quarters / 4, dtype)
        return as_type(self.numpy.uniform(low, high, shape), dtype)

    def among(self, values: Sequence[object], dtype: str, shape: Sequence[int]) -> Array:
        """Return an array whose every element is one of these values."""
        choices = np.array(values, object)
        return as_type(choices[self.numpy.integers(0, len(values), shape)], dtype)

    def edges(self, dtype: str, shape: Sequence[int], special: Sequence[float] = ()) -> Array:
        """Return values of which some or all are at an edge of the type, or among the `special` floats."""
        ordinary = self.array(dtype, shape)
        if dtype in ("bool", "string"):
            return ordinary
        values = self._float_edges(dtype, special) if dtype in FLOATS else self._integer_edges(dtype)
        at_edge = self.numpy.random(shape) < self.choice([0.3, 0.7, 1.0])
        return np.where(at_edge, self.among(values, dtype, shape), ordinary)

    def _float_edges(self, dtype: str, special: Sequence[float]) -> Sequence[float]:
        if special and self.chance(0.4):
            return self.random.choices(special, k=2)
        size = self.choice(_FLOAT_EDGES[dtype])
        common = self.choice(_COMMON_FLOAT_EDGES)
        return self.choice([[size, size * 0.75], [-size, -size * 0.75], [size, -size, common, -common]])

    def _integer_edges(self, dtype: str) -> Sequence[int]:
        limits = np.iinfo(dtype)
        if self.chance(0.2):
            return [limits.min, limits.min + 1, limits.max - 1, limits.max]
        powers = [power for power in (3, 6, *_POWERS) if 2**power < limits.max]
        edge = 2 ** self.choice(powers[-4:])
        values = [edge - 1, edge, edge + 1, edge + edge // 2 + 1]
        if limits.min < 0 and self.chance(0.5):
            values += [-value for value in values]
        return values
