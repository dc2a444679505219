"""The comparison of two tensors of one shape and type, element by element, a chunk at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.graph.ports import Floor
from onnx_matrix.judging import element_errors
from onnx_matrix.judging.kinds import scales_of
from onnx_matrix.judging.scale import Keep, scale_of
from onnx_matrix.judging.verdict import Difference
from onnx_matrix.reasons import Reason
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Rule
from onnx_matrix.values import Value, bit_width, is_float

# Small enough for the temporaries to stay in the processor's cache.
CHUNK = 1 << 16
_EXCERPT_LENGTH = 60
# Within this share of a limit, float32's own rounding cannot decide whether a value passes.
_WITH_ROOM = 0.99


class TensorComparison(NamedTuple):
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
        """Count the failing elements of the chunk at `start`. With no `badness`, the first is the worst."""
        count = int(np.count_nonzero(failing))
        if not count:
            return
        self.count += count
        if badness is None:
            at = int(np.argmax(failing))
            worst = 0.0
        else:
            at = int(np.argmax(np.where(failing, badness, -np.inf)))
            worst = float(badness[at])
        if worst > self.badness:
            self.badness = worst
            self.position = start + at
            self.got = got[at]
            self.want = want[at]


def _chunk_pairs(got: Value, want: Value, blobs: Blobs) -> Iterator[tuple[int, Array, Array]]:
    """Give each chunk's first position, and that chunk of both tensors."""
    starts = range(0, want.count, CHUNK)
    return zip(starts, arrays.chunks(got, blobs, CHUNK), arrays.chunks(want, blobs, CHUNK), strict=True)


def compare_floats(
    got: Value, want: Value, blobs: Blobs, rule: Rule, limit: float, keep: Keep, floor: Floor
) -> TensorComparison:
    """Compare floats by the rule's bounds or, where it has none, by the default rule with `limit`."""
    scales = scales_of(want, blobs, keep, limit, got.dtype, floor)
    beyond = _Tally()
    misplaced = _Tally()
    largest_relative = largest_absolute = largest_unscaled = 0.0
    with np.errstate(all="ignore"):
        for start, got_chunk, want_chunk in _chunk_pairs(got, want, blobs):
            scale = scales.at(start, want_chunk)
            if keep is None and (
                quick := _errors_if_plainly_close(got_chunk, want_chunk, scale, rule, limit)
            ):
                relative, absolute = quick
            else:
                kept = keep(start, got_chunk.size) if keep else None
                errors = element_errors.of_floats(got_chunk, want_chunk, scale, rule, limit, kept)
                beyond.add(start, errors.beyond, errors.badness, got_chunk, want_chunk)
                misplaced.add(start, errors.misplaced, None, got_chunk, want_chunk)
                relative = float(errors.relative.max())
                absolute = float(errors.absolute.max())
                unscaled = float(errors.relative.max(initial=0, where=errors.unscaled))
                largest_unscaled = max(largest_unscaled, unscaled)
            largest_relative = max(largest_relative, relative)
            largest_absolute = max(largest_absolute, absolute)
    atol = _round_up(largest_absolute)
    difference = None
    if misplaced.count:
        how = "differ in NaN or infinity"
        if beyond.count:
            how += f" ({beyond.count} finite values differ too)"
        difference = _difference(Reason.NON_FINITE, misplaced, want, how)
    elif beyond.count:
        difference = replace(
            _difference(Reason.VALUES, beyond, want, "differ", atol),
            error=None if rule.has_bounds else largest_relative,
            measure="absolute" if largest_unscaled == largest_relative else "relative",
        )
    return TensorComparison(difference, largest_relative, atol)


def _errors_if_plainly_close(
    got: Array, want: Array, scale: Array, rule: Rule, limit: float
) -> tuple[float, float] | None:
    """Return the largest relative and absolute error of a float32 chunk that passes with room to spare.

    This is the quick way, in float32 itself. None means that the chunk must be compared in full.
    """
    if got.dtype != np.float32 or want.dtype != np.float32:
        return None
    if not (scale.min() > 1e-30 and scale.max() < 1e30):
        return None
    distance = np.abs(got - want)
    absolute = float(distance.max())
    if not absolute < 1e30:  # also NaN
        return None
    size = np.abs(want)
    if rule.has_bounds:
        atol = _WITH_ROOM * (rule.atol or 0)
        rtol = _WITH_ROOM * (rule.rtol or 0)
        if not (distance <= atol + rtol * size).all():
            return None
    size += scale.astype(np.float32)
    relative = float(np.divide(distance, size, out=distance).max())
    if rule.has_bounds or relative < _WITH_ROOM * limit:
        return relative, absolute * (1 + 2**-23)  # the subtraction was rounded, perhaps down
    return None


def fits_float32(value: Value, blobs: Blobs) -> bool:
    """Whether float32 holds every one of the values exactly."""
    with np.errstate(all="ignore"):
        parts = arrays.chunks(value, blobs, CHUNK)
        return all(np.array_equal(part, part.astype(np.float32), equal_nan=True) for part in parts)


def compare_exact(got: Value, want: Value, blobs: Blobs, rule: Rule, keep: Keep) -> TensorComparison:
    """Compare integers, booleans or strings."""
    is_narrow = is_narrow_integer(want.dtype)
    scale = scale_of(want, blobs, keep) if is_narrow else 0.0
    tally = _Tally()
    largest_relative = largest_absolute = 0.0
    for start, got_chunk, want_chunk in _chunk_pairs(got, want, blobs):
        kept = keep(start, got_chunk.size) if keep else None
        errors = element_errors.of_exact(got_chunk, want_chunk, want.dtype, rule, kept)
        if errors.absolute is not None and errors.size is not None:
            relative = errors.absolute / np.maximum(errors.size + scale, 1)
            largest_relative = max(largest_relative, float(relative.max()))
            largest_absolute = max(largest_absolute, float(errors.absolute.max()))
        tally.add(start, errors.failing, errors.absolute, got_chunk, want_chunk)
    atol = _round_up(largest_absolute)
    if not tally.count:
        return TensorComparison(None, 0.0, atol)
    difference = _difference(Reason.VALUES, tally, want, "differ", atol if "int" in want.dtype else None)
    if is_narrow:
        error = largest_relative
    else:
        # How far one index lies from another says nothing, and one near tie must not excuse every row.
        error = tally.count / want.count
        difference = replace(difference, measure="share")
    if not rule.has_bounds:
        difference = replace(difference, error=error)
    return TensorComparison(difference, error, atol)


class ChunkErrors(NamedTuple):
    start: int
    errors: Array
    """Relative under the default rule for floats, and otherwise absolute. NaN where there is no distance."""
    failing: Array
    kept: Array
    """The elements that no mask leaves out."""


def errors_by_chunk(
    got: Value, want: Value, blobs: Blobs, rule: Rule, limit: float, keep: Keep, floor: Floor
) -> Iterator[ChunkErrors]:
    """Give every element's error, as `compare_floats` or `compare_exact` finds it."""
    scales = scales_of(want, blobs, keep, limit, got.dtype, floor) if is_float(want.dtype) else None
    for start, got_chunk, want_chunk in _chunk_pairs(got, want, blobs):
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
    """Whether this is one of the types that hold quantised magnitudes."""
    return "int" in dtype and bit_width(dtype) <= 16


def _difference(
    kind: Reason, tally: _Tally, tensor: Value, how: str, atol: float | None = None
) -> Difference:
    """Describe the tallied elements. `how` is what they do, as in "3 of 8 values differ"."""
    index = tuple(int(i) for i in np.unravel_index(tally.position, tensor.shape))
    if tensor.dtype == "string":
        got, want = _excerpts(tally.got, tally.want)
    else:
        got, want = str(tally.got), str(tally.want)
    detail = f"got {got}, golden {want}"
    if tensor.count > 1:
        which = "first" if atol is None else "worst"
        detail = f"{tally.count} of {tensor.count} values {how}; {which} at {list(index)}: {detail}"
    return Difference(
        kind, detail, count=tally.count, total=tensor.count, index=index, got=got, want=want, atol=atol
    )


def _excerpts(got: str, want: str) -> tuple[str, str]:
    """Quote two texts, long ones from just before the place where they part."""
    shorter = min(len(got), len(want))
    parting = next((place for place in range(shorter) if got[place] != want[place]), shorter)
    start = max(0, parting - _EXCERPT_LENGTH // 2)
    return _excerpt(got, start), _excerpt(want, start)


def _excerpt(text: str, start: int) -> str:
    end = start + _EXCERPT_LENGTH
    before = "..." if start > 0 else ""
    after = "..." if end < len(text) else ""
    return f"{before}{text[start:end]!r}{after}"


def _round_up(number: float) -> float:
    """Round to two significant digits, and never down."""
    mantissa, exponent = f"{number:.1e}".split("e")
    rounded = float(f"{mantissa}e{exponent}")
    if rounded < number:
        rounded = float(f"{float(mantissa) + 0.1:.1f}e{exponent}")
    return rounded if math.isfinite(rounded) else number
