"""Comparing two tensors of one shape and type, element by element, a chunk at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.judging import element_errors
from onnx_matrix.judging.kinds import scales_of
from onnx_matrix.judging.scale import Keep, scale_of
from onnx_matrix.judging.verdict import Difference
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Rule
from onnx_matrix.values import Value, bit_width, is_float

# Small enough for the temporaries to stay in the processor's cache.
CHUNK = 1 << 16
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
    finite, special = _Tally(), _Tally()
    largest = gap = at_zeros = 0.0
    with np.errstate(all="ignore"):
        for start, got_chunk, want_chunk in _paired(got, want, blobs):
            scale = scales.at(start, want_chunk)
            if keep is None and (quick := _plainly_close(got_chunk, want_chunk, scale, rule, limit)):
                largest, gap = max(largest, quick[0]), max(gap, quick[1])
                continue
            kept = keep(start, got_chunk.size) if keep else None
            errors = element_errors.of_floats(got_chunk, want_chunk, scale, rule, limit, kept)
            finite.add(start, errors.beyond, errors.badness, got_chunk, want_chunk)
            special.add(start, errors.misplaced, None, got_chunk, want_chunk)
            largest = max(largest, float(errors.relative.max()))
            gap = max(gap, float(errors.absolute.max()))
            at_zeros = max(at_zeros, float(errors.relative.max(initial=0, where=errors.unscaled)))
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
    """Compare integers, booleans or strings."""
    numeric = "int" in want.dtype
    scale = scale_of(want, blobs, keep) if is_narrow_integer(want.dtype) else 0.0
    tally = _Tally()
    largest = gap = 0.0
    for start, got_chunk, want_chunk in _paired(got, want, blobs):
        kept = keep(start, got_chunk.size) if keep else None
        errors = element_errors.of_exact(got_chunk, want_chunk, want.dtype, rule, kept)
        if errors.absolute is not None and errors.size is not None:
            gap = max(gap, float(errors.absolute.max()))
            largest = max(largest, float((errors.absolute / np.maximum(errors.size + scale, 1)).max()))
        tally.add(start, errors.failing, errors.absolute, got_chunk, want_chunk)
    atol = _rounded_up(gap)
    if not tally.count:
        return Found(None, 0.0, atol)
    difference = _difference("values", tally, want, "differ", atol if numeric else None)
    if not is_narrow_integer(want.dtype):
        # How far one index lies from another says nothing, and one near tie must not excuse every row.
        largest, difference = tally.count / want.count, replace(difference, measure="share")
    return Found(replace(difference, error=None if rule.has_bounds else largest), largest, atol)


class ChunkErrors(NamedTuple):
    start: int
    errors: Array
    """Relative under the default rule for floats, and otherwise absolute. NaN where there is no distance."""
    failing: Array
    kept: Array
    """The elements that no mask leaves out."""


def errors_by_chunk(
    got: Value, want: Value, blobs: Blobs, rule: Rule, limit: float, keep: Keep
) -> Iterator[ChunkErrors]:
    """Give every element's error, as `compare_floats` or `compare_exact` finds it."""
    scales = scales_of(want, blobs, keep, limit, got.dtype) if is_float(want.dtype) else None
    for start, got_chunk, want_chunk in _paired(got, want, blobs):
        kept = keep(start, got_chunk.size) if keep else np.ones(got_chunk.size, bool)
        if scales:
            with np.errstate(all="ignore"):
                floats = element_errors.of_floats(
                    got_chunk, want_chunk, scales.at(start, want_chunk), rule, limit, kept
                )
            errors = floats.absolute if rule.has_bounds else floats.relative
            errors[floats.misplaced] = np.nan
            yield ChunkErrors(start, errors, floats.beyond | floats.misplaced, kept)
        else:
            exact = element_errors.of_exact(got_chunk, want_chunk, want.dtype, rule, kept)
            if exact.absolute is None:
                errors = np.where(exact.failing, np.nan if want.dtype == "string" else 1.0, 0.0)
            else:
                errors = exact.absolute
            yield ChunkErrors(start, errors, exact.failing, kept)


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
