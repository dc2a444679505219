"""Task measures, taken for each row (the last axis): cosine similarity and top-k agreement."""

import math

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.judging.elements import CHUNK
from onnx_matrix.judging.scale import Keep, scale_of
from onnx_matrix.judging.verdict import Difference
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Rule
from onnx_matrix.values import Value

_MASK_FROM = 1e3


def compare_rows(
    got: Value, want: Value, blobs: Blobs, rule: Rule, keep: Keep
) -> tuple[list[Difference], int]:
    """The rows that fail each measure, and how many there are in all. `agreement` is left to the caller."""
    width = want.shape[-1]
    step = max(1, CHUNK // width) * width
    rows = low = disagreeing = 0
    lowest, lowest_row, first_disagreeing = 2.0, 0, -1
    mask_from = _MASK_FROM * max(1.0, scale_of(want, blobs, keep))
    pairs = zip(arrays.chunks(got, blobs, step), arrays.chunks(want, blobs, step), strict=True)
    for number, pair in enumerate(pairs):
        ours, theirs = (side.astype(np.float64).reshape(-1, width) for side in pair)
        kept = keep(number * step, ours.size).reshape(-1, width) if keep else np.ones(ours.shape, bool)
        counted, first_row = kept.any(axis=1), number * step // width
        rows += int(counted.sum())
        if rule.cosine is not None:
            similarity = np.where(counted, _cosines(ours, theirs, kept, mask_from), 1.0)
            low += int((similarity < rule.cosine).sum())
            if similarity.min() < lowest:
                lowest, lowest_row = float(similarity.min()), first_row + int(similarity.argmin())
        if rule.top_k is not None:
            wrong = counted & ~_same_top(ours, theirs, kept, rule.top_k)
            disagreeing += int(wrong.sum())
            if first_disagreeing < 0 and wrong.any():
                first_disagreeing = first_row + int(wrong.argmax())
    found = []
    if low:
        index = _row_index(lowest_row, want)
        # Rounded down, so that it never reads as meeting the limit.
        worst = f"lowest {math.floor(lowest * 1e6) / 1e6:g}{f' at {list(index)}' if index else ''}"
        detail = f"{low} of {rows} rows have a cosine below {rule.cosine}; {worst}"
        found.append(Difference("cosine", detail, count=low, total=rows, index=index))
    if disagreeing:
        index = _row_index(first_disagreeing, want)
        first = f"; first at {list(index)}" if index else ""
        detail = f"{disagreeing} of {rows} rows have another top {rule.top_k}{first}"
        found.append(Difference("top-k", detail, count=disagreeing, total=rows, index=index))
    return found, rows


def _row_index(row: int, tensor: Value) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(row, tensor.shape[:-1]))


def _cosines(got: Array, want: Array, kept: Array, mask_from: float) -> Array:
    """NaN and infinities are matched by place elsewhere, so here they count as 0.

    So does a mask value that both sides have: one shared -1e9 would make any two rows look alike.
    """
    with np.errstate(all="ignore"):
        kept = kept & ~((np.abs(want) >= mask_from) & (np.abs(got - want) <= 0.01 * np.abs(want)))
    units = []
    for side in (got, want):
        side = np.where(kept & np.isfinite(side), side, 0)
        peak = np.abs(side).max(axis=1, keepdims=True)
        side = side / np.where(peak == 0, 1, peak)
        units.append(side / np.maximum(np.linalg.norm(side, axis=1, keepdims=True), 1))
    similarity: Array = np.where((units[0] == units[1]).all(axis=1), 1.0, (units[0] * units[1]).sum(axis=1))
    return similarity


def _same_top(got: Array, want: Array, kept: Array, k: int) -> Array:
    """Ties in the golden may fall either way; a tie in our row does not get the benefit of the doubt."""
    got, want = (np.where(kept & ~np.isnan(side), side, -np.inf) for side in (got, want))
    ours, theirs = (np.partition(side, -k, axis=1)[:, [-k]] for side in (got, want))
    return np.asarray(~(((got >= ours) & (want < theirs)) | ((want > theirs) & (got < ours))).any(axis=1))
