"""The typical size of a tensor's values, against which the default rule measures errors."""

import math
from collections.abc import Callable

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.record import Record
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value

# Which of `count` elements from `start` on are to be compared; None keeps all.
Keep = Callable[[int, int], Array] | None

_WINDOWS = 64
_WINDOW = 1 << 13
_MAX_SAMPLE = _WINDOWS * _WINDOW
# With fewer values than this from the spread windows, the whole tensor is searched.
_MIN_SAMPLE = 1000
# A value this low is a mask, such as the -1e4 or -1e9 that attention adds.
MASKED_BELOW = -1e3
# A magnitude this large that is often repeated is a sentinel, such as 255 or 9999, and no measurement.
_SENTINEL_FROM = 99


class Sizes(Record):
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
    # Among masks and zeros, the zeros are the data. With no zeros either, the low values are.
    if not ordinary.size and not has_zero:
        ordinary = sample
    magnitudes = np.abs(ordinary)
    while magnitudes.size:
        last = magnitudes.size - 1
        places = [last // 10, last // 2, last - last // 100]
        decile, median, large = map(float, np.partition(magnitudes, places)[places])
        if not _is_sentinel(median, magnitudes):
            # Large values, such as boxes in pixels, must not set the scale of the scores beside them.
            scale = min(median, max(1.0, 10 * decile))
            return Sizes(ordinary, scale, median, large)
        magnitudes = magnitudes[magnitudes < median]
    return Sizes(ordinary)


def _is_sentinel(magnitude: float, magnitudes: Array) -> bool:
    if magnitude < _SENTINEL_FROM:
        return False
    return int(np.count_nonzero(magnitudes == magnitude)) > max(1, magnitudes.size // 10)


def real_values(part: Array) -> Array:
    """Copy numbers as float64, with its magnitude in place of a complex one."""
    with np.errstate(all="ignore"):  # a signalling NaN
        return (np.abs(part) if part.dtype.kind == "c" else part).astype(np.float64)


def _sample(value: Value, blobs: Blobs, keep: Keep) -> tuple[Array, bool]:
    """Return a sample of the finite values other than zero, and whether a zero was seen.

    It is all of a small tensor, and evenly spread windows of a large one.
    """
    every = range(0, value.count, _WINDOW)
    spread = every[:: max(1, math.ceil(len(every) / _WINDOWS))]
    sample, has_zero = _read_windows(value, blobs, keep, spread, _MAX_SAMPLE)
    if len(spread) == len(every) or sample.size >= _MIN_SAMPLE:
        return sample, has_zero
    # The tensor is so sparse that the windows missed it.
    more, more_has_zero = _read_windows(value, blobs, keep, every, _MAX_SAMPLE - sample.size)
    return np.concatenate([sample, more]), has_zero or more_has_zero


def _read_windows(value: Value, blobs: Blobs, keep: Keep, starts: range, enough: int) -> tuple[Array, bool]:
    """Read windows until they have given `enough` values. Returns as `_sample` does."""
    parts: list[Array] = [np.empty(0)]
    has_zero = False
    size = 0
    for start in starts:
        count = min(_WINDOW, value.count - start)
        window = real_values(arrays.window(value, blobs, start, count))
        if keep:
            window = window[keep(start, count)]
        has_zero = has_zero or not window.all()
        parts.append(window[np.isfinite(window) & (window != 0)])
        size += parts[-1].size
        if size >= enough:
            break
    return np.concatenate(parts), has_zero
