"""The comparison of rounded integers with the golden's values before rounding, in quantisation steps."""

import math
from typing import TYPE_CHECKING

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.judging.elements import CHUNK
from onnx_matrix.judging.scale import scale_of
from onnx_matrix.judging.verdict import Difference
from onnx_matrix.reasons import Reason
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, whole_limits

if TYPE_CHECKING:
    from onnx_matrix.graph.regions import Cut

# Where no float32 of a tensor uses these last bits, nothing was rounded on the way to it.
_LAST_BITS = 0x3F
# Counting whole steps may shrink a Softmax to this share of its values. Beyond that it is a fault.
_MIN_SOFTMAX_SHARE = 0.99


def compare_steps(got: Value, want: Value, cut: "Cut", limit: float, blobs: Blobs) -> Difference | None:
    """Return how `got` differs from every rounding of a value that the default rule accepts for `want`.

    `want` lacks the cut's zero point. The difference's `error` is the relative error that lies beyond
    half a step.
    """
    if got.shape != want.shape:
        return Difference(Reason.SHAPE, f"has the shape {list(got.shape)}, golden {list(want.shape)}")
    difference = _compare_scaled(got, want, 1.0, cut, limit, blobs)
    if difference and cut.follows_softmax and cut.scale:
        # ONNX Runtime's QLinearSoftmax multiplies by floor(1 / scale), which is 254 for a scale of 1/255.
        share = math.floor(np.float32(1) / np.float32(cut.scale)) * cut.scale
        if share >= _MIN_SOFTMAX_SHARE and not _compare_scaled(got, want, share, cut, limit, blobs):
            return None
    return difference


def _compare_scaled(
    got: Value, want: Value, factor: float, cut: "Cut", limit: float, blobs: Blobs
) -> Difference | None:
    """Compare `got` with the roundings of `want` times `factor`."""
    least, greatest = whole_limits(cut.dtype)
    low = least - cut.zero_point
    high = greatest - cut.zero_point
    scale = min(max(scale_of(want, blobs, None), 1.0), (high - low) / 2)
    is_exact = _is_exact(want, cut, blobs)
    count = 0
    worst = (0.0, 0, 0.0, 0.0)
    pairs = zip(arrays.chunks(got, blobs, CHUNK), arrays.chunks(want, blobs, CHUNK), strict=True)
    for number, (got_chunk, want_chunk) in enumerate(pairs):
        rounded = got_chunk.astype(np.float32) - cut.zero_point
        unrounded = np.clip(want_chunk * np.float32(factor), low, high)
        errors = _errors(rounded, unrounded, scale, is_exact)
        # No integer is defined for a NaN, so such a value is neither cleared nor clearly wrong.
        errors = np.nan_to_num(errors, nan=2 * limit)
        count += int(np.count_nonzero(errors > limit))
        at = int(errors.argmax())
        worst = max(worst, (float(errors[at]), number * CHUNK + at, float(rounded[at]), float(unrounded[at])))
    if not count:
        return None
    error, position, got_steps, want_steps = worst
    index = tuple(int(i) for i in np.unravel_index(position, want.shape))
    got_text = f"{got_steps + cut.zero_point:g}"
    want_text = f"{want_steps + cut.zero_point:.6g}"
    how = "are not the golden's, rounded"
    if is_exact and abs(got_steps - want_steps) == 0.5:
        how = "round an exact tie the other way"
    detail = f"{count} of {want.count} values {how}; worst at {list(index)}: got {got_text} for {want_text}"
    return Difference(
        Reason.VALUES,
        detail,
        count=count,
        total=want.count,
        index=index,
        got=got_text,
        want=want_text,
        error=error,
    )


def _errors(rounded: Array, unrounded: Array, scale: float, is_exact: bool) -> Array:
    """Return the relative error that each value needs before rounding to come out as it did."""
    distance = np.abs(rounded - unrounded)
    if is_exact:
        beyond = np.where(rounded == np.rint(unrounded), 0, distance)
    else:
        beyond = np.maximum(distance - 0.5, 0)
    errors: Array = beyond / (np.abs(unrounded) + scale)
    return errors


def _is_exact(want: Value, cut: "Cut", blobs: Blobs) -> bool:
    """Whether the values come to the rounding with no error, so that even a tie has one right answer."""
    if not cut.ties_to_even or cut.scale is None or math.frexp(cut.scale)[0] != 0.5:
        return False
    return not any((part.view(np.uint32) & _LAST_BITS).any() for part in arrays.chunks(want, blobs, CHUNK))
