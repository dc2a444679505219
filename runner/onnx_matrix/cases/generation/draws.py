"""Random values that are the same on every machine and numpy release.

numpy promises a stable stream for its bit generators and not for its distributions, and logarithms
differ between maths libraries. So everything here is plain arithmetic on the raw stream.
"""

import hashlib

import numpy as np

from onnx_matrix.arrays import Array

_FIELD = 2**21 - 1
_WORDS = ("a", "model", "Graph", "TENSOR", "the", "cat", "two words", "naïve", "数据", "42", "end.", "run")


class Draws:
    """One stream for each input of each sample, so that a rule for one input changes no other."""

    def __init__(self, seed: int, sample: int, name: str) -> None:
        key = hashlib.sha256(f"{seed}/{sample}/{name}".encode(errors="replace")).digest()
        self._bits = np.random.PCG64(int.from_bytes(key[:16], "little"))

    def _raw(self, count: int) -> Array:
        return np.asarray(self._bits.random_raw(count), np.uint64)

    def bell(self, count: int) -> Array:
        """Mean 0 and variance 1, within 3 of 0: the sum of three uniform fields of each word."""
        raw = self._raw(count)
        total = (raw & np.uint64(_FIELD)).astype(np.float64)
        for shift in (21, 42):
            total += raw >> np.uint64(shift) & np.uint64(_FIELD)
        return total * (2 / _FIELD) - 3

    def uniform(self, count: int, low: float, high: float) -> Array:
        share = (self._raw(count) >> np.uint64(11)).astype(np.float64) * 2.0**-53
        return np.clip(low * (1 - share) + high * share, low, high)  # high - low may overflow

    def integers(self, count: int, low: int, high: int) -> Array:
        """Uniform whole numbers from `low` to `high`, both included."""
        raw = self._raw(count)
        if high - low < 2**64 - 1:
            raw %= np.uint64(high - low + 1)
        raw += np.uint64(low % 2**64)
        return raw.view(np.int64) if high < 2**63 else raw

    def distinct(self, count: int, limit: int) -> Array:
        """Integers below `limit`, none twice within any `limit` in a row."""
        return np.resize(np.argsort(self._raw(limit), kind="stable"), count)

    def words(self, count: int, vocabulary: tuple[str, ...] = ()) -> Array:
        choices = np.array(vocabulary or _WORDS, dtype=object)
        picked: Array = choices[self.integers(count, 0, len(choices) - 1)]
        return picked
