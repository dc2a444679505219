"""Comparing two tensors of one shape and type, element by element, a chunk at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.judging.kinds import scales_of
from onnx_matrix.judging.scale import Keep, scale_of
from onnx_matrix.judging.verdict import Difference
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Rule
from onnx_matrix.values import Value, bit_width

# Small enough for the temporaries to stay in the processor's cache.
CHUNK = 1 << 16
_LARGEST = float(np.finfo(np.float64).max)
_HUGE = 1e300
_SHOWN = 60


class Found(NamedTuple):
    difference: Difference | None
    error: float
    """The largest error by the default rule, beyond the limit or not."""
    atol: float
    """An absolute tolerance that every finite value meets."""


@dataclass
class _Tally:
    """Elements that fail in one way, and the worst of them."""

    count: int = 0
    badness: float = -math.inf
    position: int = 0
    got: Any = None
    want: Any = None

    def add(self, start: int, failing: Array, badness: Array | None, got: Array, want: Array) -> None:
        if not (count := int(np.count_nonzero(failing))):
            return
        self.count += count
        at = int(np.argmax(failing if badness is None else np.where(failing, badness, -np.inf)))
        worst = 0.0 if badness is None else float(badness[at])
        if worst > self.badness:
            self.badness, self.position, self.got, self.want = worst, start + at, got[at], want[at]


def _paired(got: Value, want: Value, blobs: Blobs) -> Iterator[tuple[int, Array, Array]]:
    starts = range(0, want.count, CHUNK)
    return zip(starts, arrays.chunks(got, blobs, CHUNK), arrays.chunks(want, blobs, CHUNK), strict=True)


def compare_floats(got: Value, want: Value, blobs: Blobs, rule: Rule, limit: float, keep: Keep) -> Found:
    """`limit` serves unless the rule has bounds."""
    scales = scales_of(want, blobs, keep, limit, got.dtype)
    wide = np.complex128 if "complex" in want.dtype else np.float64
    finite, special = _Tally(), _Tally()
    largest = gap = at_zeros = 0.0
    with np.errstate(all="ignore"):
        for start, ours, theirs in _paired(got, want, blobs):
            scale = scales.at(start, theirs)
            if keep is None and (quick := _plainly_close(ours, theirs, scale, rule, limit)):
                largest, gap = max(largest, quick[0]), max(gap, quick[1])
                continue
            a, b = ours.astype(wide), theirs.astype(wide)
            both = np.isfinite(a) & np.isfinite(b)
            misplaced = ~both & (a != b) & ~(np.isnan(a) & np.isnan(b))
            if keep:
                kept = keep(start, a.size)
                both, misplaced = both & kept, misplaced & kept
            distance = np.where(both, np.minimum(np.abs(a - b), _LARGEST), 0)
            size = np.where(both, np.minimum(np.abs(b), _LARGEST), 0)
            # With no scale, a zero must be met exactly, and what misses it has only an absolute size.
            unscaled = (size == 0) & (scale == 0)
            # In two steps, so that values near the largest float64 do not overflow into a pass.
            larger = np.where(unscaled, 1, np.maximum(size, scale))
            error = np.minimum(distance / larger / (1 + np.minimum(size, scale) / larger), _HUGE)
            if rule.has_bounds:
                excess = distance - ((rule.atol or 0) + (rule.rtol or 0) * size)
                finite.add(start, excess > 0, excess, ours, theirs)
            elif limit < math.inf:
                finite.add(start, error > np.where(unscaled, 0, limit), error, ours, theirs)
            special.add(start, misplaced, None, ours, theirs)
            largest, gap = max(largest, float(error.max())), max(gap, float(distance.max()))
            at_zeros = max(at_zeros, float(error.max(initial=0, where=unscaled)))
    atol = _rounded_up(gap)
    if special.count:
        others = f" ({finite.count} finite values differ too)" if finite.count else ""
        return Found(
            _difference("non-finite", special, want, f"differ in NaN or infinity{others}"), largest, atol
        )
    if not finite.count:
        return Found(None, largest, atol)
    difference = replace(
        _difference("values", finite, want, "differ", atol),
        error=None if rule.has_bounds else largest,
        measure="absolute" if at_zeros == largest else "relative",
    )
    return Found(difference, largest, atol)


def _plainly_close(
    got: Array, want: Array, scale: Array, rule: Rule, limit: float
) -> tuple[float, float] | None:
    """The largest relative and absolute error of a float32 chunk that passes with room to spare."""
    if not got.dtype == want.dtype == np.float32 or not 1e-30 < scale.min() <= scale.max() < 1e30:
        return None
    distance = np.abs(got - want)
    gap = float(distance.max())
    if not gap < 1e30:  # also NaN
        return None
    size = np.abs(want)
    if rule.has_bounds and not (distance <= 0.99 * (rule.atol or 0) + 0.99 * (rule.rtol or 0) * size).all():
        return None
    size += scale.astype(np.float32)
    error = float(np.divide(distance, size, out=distance).max())
    # The subtraction was rounded, perhaps down.
    return (error, gap * (1 + 2**-23)) if rule.has_bounds or error < 0.99 * limit else None


def fits_float32(value: Value, blobs: Blobs) -> bool:
    with np.errstate(all="ignore"):
        parts = arrays.chunks(value, blobs, CHUNK)
        return all(np.array_equal(part, part.astype(np.float32), equal_nan=True) for part in parts)


def compare_exact(got: Value, want: Value, blobs: Blobs, rule: Rule, keep: Keep) -> Found:
    """Integers, booleans and strings. Integers never pass through a float, which would merge large ones."""
    numeric = "int" in want.dtype
    scale = scale_of(want, blobs, keep) if is_narrow_integer(want.dtype) else 0.0
    tally = _Tally()
    largest = gap = 0.0
    for start, ours, theirs in _paired(got, want, blobs):
        failing = (ours != theirs) & (keep(start, ours.size) if keep else True)
        distance = None
        if numeric and failing.any():
            a, b = (side.astype(np.uint64 if want.dtype == "uint64" else np.int64) for side in (ours, theirs))
            apart = np.maximum(a, b).view(np.uint64) - np.minimum(a, b).view(np.uint64)
            distance, size = np.where(failing, apart.astype(np.float64), 0), np.abs(b.astype(np.float64))
            gap = max(gap, float(distance.max()))
            largest = max(largest, float((distance / np.maximum(size + scale, 1)).max()))
            if rule.has_bounds:
                failing &= distance > (rule.atol or 0) + (rule.rtol or 0) * size
        tally.add(start, failing, distance, ours, theirs)
    atol = _rounded_up(gap)
    if not tally.count:
        return Found(None, 0.0, atol)
    difference = _difference("values", tally, want, "differ", atol if numeric else None)
    if not is_narrow_integer(want.dtype):
        # How far one index lies from another says nothing, and one near tie must not excuse every row.
        largest, difference = tally.count / want.count, replace(difference, measure="share")
    return Found(replace(difference, error=None if rule.has_bounds else largest), largest, atol)


def is_narrow_integer(dtype: str) -> bool:
    """One of the types that hold quantised magnitudes."""
    return "int" in dtype and bit_width(dtype) <= 16


def _difference(kind: str, tally: _Tally, tensor: Value, what: str, atol: float | None = None) -> Difference:
    index = tuple(int(i) for i in np.unravel_index(tally.position, tensor.shape))
    got, want = (
        _excerpts(tally.got, tally.want) if tensor.dtype == "string" else map(str, (tally.got, tally.want))
    )
    values = f"got {got}, golden {want}"
    if tensor.count > 1:
        which = "first" if atol is None else "worst"
        values = f"{tally.count} of {tensor.count} values {what}; {which} at {list(index)}: {values}"
    return Difference(
        kind, values, count=tally.count, total=tensor.count, index=index, got=got, want=want, atol=atol
    )


def _excerpts(got: str, want: str) -> list[str]:
    """Long texts are shown from just before the place where they part."""
    parting = (place for place, (a, b) in enumerate(zip(got, want, strict=False)) if a != b)
    start = max(0, next(parting, min(len(got), len(want))) - _SHOWN // 2)
    return [
        f"{'...' * (start > 0)}{text[start : start + _SHOWN]!r}{'...' * (len(text) > start + _SHOWN)}"
        for text in (got, want)
    ]


def _rounded_up(number: float) -> float:
    """To two significant digits, and never down."""
    mantissa, exponent = f"{number:.1e}".split("e")
    short = float(f"{mantissa}e{exponent}")
    above = short if short >= number else float(f"{float(mantissa) + 0.1:.1f}e{exponent}")
    return above if math.isfinite(above) else number
