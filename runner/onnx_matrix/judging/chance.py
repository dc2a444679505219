"""What can be told of a random output whose two sides drew different numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.judging.scale import Keep
from onnx_matrix.judging.verdict import Difference
from onnx_matrix.reasons import Reason
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, is_float

# Two sides do not agree on this many different values by luck.
_TELLING_VALUES = 8
# A constant tensor is a fault if independent draws would make one less often than this.
_TOO_UNLIKELY = 1e-6
_CHUNK = 1 << 18


@dataclass
class _Census:
    """The counts of a tensor's values. `commonest` is a share, and comes from the first chunk alone."""

    total: int = 0
    nans: int = 0
    infinities: int = 0
    constant: str | None = None
    commonest: float = 1.0

    @property
    def finite(self) -> int:
        return self.total - self.nans - self.infinities


def is_telling(values: Sequence[Value], blobs: Blobs) -> bool:
    """Whether these values are so varied that a run which matches them cannot have done so by luck."""
    seen: set[object] = set()
    for value in values:
        for tensor in value.tensors():
            for part in arrays.chunks(tensor, blobs, _CHUNK):
                numbers = part[part == part]  # np.isnan refuses strings
                seen.update(np.unique(numbers)[:_TELLING_VALUES].tolist())
                if len(seen) >= _TELLING_VALUES:
                    return True
    return False


def beyond_chance(
    got: Value, want: Value, blobs: Blobs, keep: Keep, may_be_constant: bool
) -> Difference | None:
    """Return a difference between two tensors that other draws would not explain, if there is one.

    `may_be_constant` says that one draw may decide the whole tensor, as a gate that is open or shut does.
    """
    ours = _census(got, blobs, keep)
    theirs = _census(want, blobs, keep)
    if not ours.total or not theirs.total:
        return None
    if detail := _describe_non_finite(ours, theirs):
        return Difference(Reason.NON_FINITE, detail, count=ours.total - ours.finite, total=ours.total)
    if may_be_constant:
        return None
    if _is_strangely_constant(ours, theirs):
        return Difference(Reason.CONSTANT, f"is {ours.constant} everywhere, and the golden is random")
    if _is_strangely_constant(theirs, ours):
        return Difference(Reason.CONSTANT, f"varies, and the golden is {theirs.constant} everywhere")
    return None


def _describe_non_finite(ours: _Census, theirs: _Census) -> str:
    if ours.nans and not theirs.nans:
        return f"{ours.nans} of {ours.total} values are NaN, and none of the golden's is"
    if ours.infinities and not theirs.infinities:
        return f"{ours.infinities} of {ours.total} values are infinite, and none of the golden's is"
    if not ours.finite and (1 - theirs.finite / theirs.total) ** ours.total < _TOO_UNLIKELY:
        return f"no value is finite, and {theirs.finite} of the golden's {theirs.total} are"
    if not theirs.finite and (1 - ours.finite / ours.total) ** theirs.total < _TOO_UNLIKELY:
        return f"{ours.finite} of {ours.total} values are finite, and none of the golden's is"
    return ""


def _is_strangely_constant(one: _Census, other: _Census) -> bool:
    """Whether `one` is constant, which draws from the values of `other` would hardly ever be."""
    if one.constant is None or other.constant is not None:
        return False
    return other.commonest ** (one.total - 1) < _TOO_UNLIKELY


def _census(tensor: Value, blobs: Blobs, keep: Keep) -> _Census:
    census = _Census()
    first = None
    is_constant = True
    for number, chunk in enumerate(arrays.chunks(tensor, blobs, _CHUNK)):
        part = chunk if keep is None else chunk[keep(number * _CHUNK, chunk.size)]
        if not part.size:
            continue
        if first is None:
            first = part[0]
            census.commonest = _commonest_share(part)
        census.total += part.size
        is_constant = is_constant and bool((part == first).all())
        if is_float(tensor.dtype):
            nans = np.isnan(part)
            census.nans += int(nans.sum())
            census.infinities += int((np.isinf(part) & ~nans).sum())
    if is_constant:
        census.constant = str(first)
    return census


def _commonest_share(values: Array) -> float:
    _, counts = np.unique(values, return_counts=True)
    return float(counts.max() / values.size)
