"""Comparing two tensors of one shape and type, element by element, a chunk at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.judging.records import Difference
from onnx_matrix.judging.scale import Keep, scale_of
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Rule
from onnx_matrix.values import Value, is_float

# Small enough for the temporaries to stay in the processor's cache.
CHUNK = 1 << 16
_TINY = float(np.finfo(np.float64).tiny)
_HUGE = 1e300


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


def compare_floats(
    got: Value, want: Value, blobs: Blobs, rule: Rule, limit: float, keep: Keep
) -> tuple[Difference | None, float]:
    """The difference, if any, and the largest relative error. `limit` serves unless the rule has bounds."""
    scale = scale_of(want, blobs, keep)
    finite, special = _Tally(), _Tally()
    largest = gap = 0.0
    with np.errstate(all="ignore"):
        for start, ours, theirs in _paired(got, want, blobs):
            if keep is None and (quick := _plainly_close(ours, theirs, scale, rule, limit)):
                largest, gap = max(largest, quick[0]), max(gap, quick[1])
                continue
            a, b = ours.astype(np.float64), theirs.astype(np.float64)
            both = np.isfinite(a) & np.isfinite(b)
            misplaced = ~both & (a != b) & ~(np.isnan(a) & np.isnan(b))
            if keep:
                kept = keep(start, a.size)
                both, misplaced = both & kept, misplaced & kept
            distance = np.where(both, np.minimum(np.abs(a - b), np.finfo(np.float64).max), 0)
            size = np.where(both, np.abs(b), 0)
            # Halved, so that values near the largest float64 do not overflow into a pass.
            error = np.minimum(distance / np.maximum(size / 2 + scale / 2, _TINY) / 2, _HUGE)
            excess = (
                distance - ((rule.atol or 0) + (rule.rtol or 0) * size) if rule.has_bounds else error - limit
            )
            finite.add(start, excess > 0, excess, ours, theirs)
            special.add(start, misplaced, None, ours, theirs)
            largest, gap = max(largest, float(error.max())), max(gap, float(distance.max()))
    if special.count:
        others = f"; {finite.count} finite values differ too" if finite.count else ""
        return _difference("non-finite", special, want, f"differ in NaN or infinity{others}"), largest
    if finite.count:
        measured = None if rule.has_bounds else largest
        return _difference("values", finite, want, "differ", measured, _rounded_up(gap)), largest
    return None, largest


def _plainly_close(
    got: Array, want: Array, scale: float, rule: Rule, limit: float
) -> tuple[float, float] | None:
    """The largest relative and absolute error of a float32 chunk that passes with room to spare."""
    if got.dtype != np.float32 or not 1e-30 < scale < 1e30:
        return None
    distance = np.abs(got - want)
    gap = float(distance.max())
    if not gap < 1e30:  # also NaN
        return None
    size = np.abs(want)
    if rule.has_bounds and not (distance <= 0.99 * (rule.atol or 0) + 0.99 * (rule.rtol or 0) * size).all():
        return None
    size += np.float32(scale)
    error = float(np.divide(distance, size, out=distance).max())
    return (error, gap) if rule.has_bounds or error < 0.99 * limit else None


def compare_exact(got: Value, want: Value, blobs: Blobs, rule: Rule, keep: Keep) -> Difference | None:
    """Integers, booleans and strings. Integers never pass through a float, which would merge large ones."""
    numeric = "int" in want.dtype
    scale = scale_of(want, blobs, keep) if want.dtype != "string" else 0.0
    tally = _Tally()
    largest = gap = 0.0
    for start, ours, theirs in _paired(got, want, blobs):
        failing = (ours != theirs) & (keep(start, ours.size) if keep else True)
        distance = None
        if want.dtype != "string" and failing.any():
            a, b = (side.astype(np.uint64 if want.dtype == "uint64" else np.int64) for side in (ours, theirs))
            apart = np.maximum(a, b).view(np.uint64) - np.minimum(a, b).view(np.uint64)
            distance, size = np.where(failing, apart.astype(np.float64), 0), np.abs(b.astype(np.float64))
            gap = max(gap, float(distance.max()))
            largest = max(largest, float((distance / np.maximum(size + scale, 1)).max()))
            if numeric and rule.has_bounds:
                failing &= distance > (rule.atol or 0) + (rule.rtol or 0) * size
        tally.add(start, failing, distance, ours, theirs)
    if not tally.count:
        return None
    return _difference(
        "values", tally, want, "differ", None if rule.has_bounds else largest or None, gap or None
    )


def _difference(
    kind: str, tally: _Tally, tensor: Value, what: str, error: float | None = None, atol: float | None = None
) -> Difference:
    index = tuple(int(i) for i in np.unravel_index(tally.position, tensor.shape))
    got, want = (repr(item[:60]) if isinstance(item, str) else str(item) for item in (tally.got, tally.want))
    which = "worst" if error is not None or atol is not None else "first"
    detail = (
        f"{tally.count} of {tensor.count} values {what}; {which} at {list(index)}: got {got}, golden {want}"
    )
    atol = atol if is_float(tensor.dtype) or "int" in tensor.dtype else None
    return Difference(
        kind,
        detail,
        count=tally.count,
        total=tensor.count,
        index=index,
        got=got,
        want=want,
        error=error,
        atol=atol,
    )


def _rounded_up(number: float) -> float:
    """To two significant digits, and never down."""
    mantissa, exponent = f"{number:.1e}".split("e")
    short = float(f"{mantissa}e{exponent}")
    above = short if short >= number else float(f"{float(mantissa) + 0.1:.1f}e{exponent}")
    return above if math.isfinite(above) else number
