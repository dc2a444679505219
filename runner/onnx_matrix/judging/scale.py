"""The typical size of a tensor's values, against which the default rule measures errors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value

# Which of `count` elements from `start` on are to be compared; None keeps all.
Keep = Callable[[int, int], Array] | None

_WINDOWS = 64
_WINDOW = 1 << 13
_ENOUGH = 1000
MASKED_BELOW = -1e3
_SENTINEL_FROM = 99


@dataclass(frozen=True)
class Sizes:
    """How large a tensor's values are. All are 0 where no value gives a size."""

    sample: Array
    scale: float = 0.0
    median: float = 0.0
    large: float = 0.0
    """The magnitude that one value in a hundred reaches."""


def scale_of(value: Value, blobs: Blobs, keep: Keep) -> float:
    """Give the scale of the tensor as a whole."""
    return sizes_of(value, blobs, keep).scale


def sizes_of(value: Value, blobs: Blobs, keep: Keep) -> Sizes:
    """Measure a tensor. Zeros, infinities, masks and sentinels are left out: they would hide errors."""
    sample, has_zero = _sample(value, blobs, keep)
    ordinary = sample[sample > MASKED_BELOW]
    if not ordinary.size:
        # Among masks and zeros, the zeros are the data.
        ordinary = ordinary if has_zero else sample
    magnitudes = np.abs(ordinary)
    while magnitudes.size:
        last = magnitudes.size - 1
        places = [last // 10, last // 2, last - last // 100]
        decile, median, large = map(float, np.partition(magnitudes, places)[places])
        repeated = np.count_nonzero(magnitudes == median) > max(1, magnitudes.size // 10)
        if median < _SENTINEL_FROM or not repeated:
            # Large values, such as boxes in pixels, must not set the scale of the scores beside them.
            return Sizes(ordinary, min(median, max(1.0, 10 * decile)), median, large)
        magnitudes = magnitudes[magnitudes < median]
    return Sizes(ordinary)


def real_values(part: Array) -> Array:
    """Copy numbers as float64, with its magnitude in place of a complex one."""
    with np.errstate(all="ignore"):  # a signalling NaN
        return (np.abs(part) if part.dtype.kind == "c" else part).astype(np.float64)


def _sample(value: Value, blobs: Blobs, keep: Keep) -> tuple[Array, bool]:
    """Finite values other than zero: all of a small tensor, and evenly spread windows of a large one."""
    every = range(0, value.count, _WINDOW)
    spread = every[:: -(-len(every) // _WINDOWS) or 1]
    found: list[Array] = [np.empty(0)]
    has_zero, size = False, 0
    for starts in (spread, every):
        if starts is every and (len(spread) == len(every) or size >= _ENOUGH):
            break
        for start in starts:  # the second round is for a tensor so sparse that the windows missed it
            count = min(_WINDOW, value.count - start)
            part = real_values(arrays.window(value, blobs, start, count))
            part = part[keep(start, count)] if keep else part
            has_zero = has_zero or not part.all()
            found.append(part[np.isfinite(part) & (part != 0)])
            size += found[-1].size
            if size >= _WINDOWS * _WINDOW:
                break
    return np.concatenate(found), has_zero
