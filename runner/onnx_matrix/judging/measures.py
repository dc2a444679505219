"""Task measures, taken for each row (the last axis): cosine similarity and top-k agreement."""

import math
from dataclasses import dataclass

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.judging.elements import CHUNK
from onnx_matrix.judging.scale import Keep, scale_of
from onnx_matrix.judging.verdict import Difference
from onnx_matrix.reasons import Reason
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Rule
from onnx_matrix.values import Value

# A value this many times the tensor's scale, or times 1 if that is more, is taken for a mask value.
_MASK_FROM = 1e3


@dataclass
class _Cosines:
    """The rows whose cosine similarity is below the limit, and the lowest of all."""

    limit: float
    failing: int = 0
    lowest: float = math.inf
    lowest_row: int = 0

    def add(self, first_row: int, cosines: Array) -> None:
        self.failing += int((cosines < self.limit).sum())
        if cosines.min() < self.lowest:
            self.lowest = float(cosines.min())
            self.lowest_row = first_row + int(cosines.argmin())

    def difference(self, rows: int, tensor: Value) -> Difference:
        index = _row_index(self.lowest_row, tensor)
        lowest = math.floor(self.lowest * 1e6) / 1e6  # down, so that it never reads as meeting the limit
        detail = f"{self.failing} of {rows} rows have a cosine below {self.limit}; lowest {lowest:g}"
        if index:
            detail += f" at {list(index)}"
        return Difference(Reason.COSINE, detail, count=self.failing, total=rows, index=index)


@dataclass
class _TopK:
    """The rows that have another top k, and the first of them."""

    k: int
    failing: int = 0
    first_failing_row: int = 0

    def add(self, first_row: int, wrong: Array) -> None:
        if not self.failing and wrong.any():
            self.first_failing_row = first_row + int(wrong.argmax())
        self.failing += int(wrong.sum())

    def difference(self, rows: int, tensor: Value) -> Difference:
        index = _row_index(self.first_failing_row, tensor)
        detail = f"{self.failing} of {rows} rows have another top {self.k}"
        if index:
            detail += f"; first at {list(index)}"
        return Difference(Reason.TOP_K, detail, count=self.failing, total=rows, index=index)


def compare_rows(
    got: Value, want: Value, blobs: Blobs, rule: Rule, keep: Keep
) -> tuple[list[Difference], int]:
    """Return a difference for each measure that some row fails, and the number of rows that count.

    `agreement` is left to the caller.
    """
    cosines = None if rule.cosine is None else _Cosines(rule.cosine)
    top_k = None if rule.top_k is None else _TopK(rule.top_k)
    mask_from = _MASK_FROM * max(1.0, scale_of(want, blobs, keep))
    width = want.shape[-1]
    step = max(1, CHUNK // width) * width
    rows = 0
    chunk_pairs = zip(arrays.chunks(got, blobs, step), arrays.chunks(want, blobs, step), strict=True)
    for number, (got_chunk, want_chunk) in enumerate(chunk_pairs):
        start = number * step
        got_rows = got_chunk.astype(np.float64).reshape(-1, width)
        want_rows = want_chunk.astype(np.float64).reshape(-1, width)
        kept = keep(start, got_rows.size).reshape(-1, width) if keep else np.ones(got_rows.shape, bool)
        counted = kept.any(axis=1)
        rows += int(counted.sum())
        if cosines:
            similarity = _cosines(got_rows, want_rows, kept, mask_from)
            cosines.add(start // width, np.where(counted, similarity, 1.0))
        if top_k:
            top_k.add(start // width, counted & _has_other_top(got_rows, want_rows, kept, top_k.k))
    failed = [measure for measure in (cosines, top_k) if measure and measure.failing]
    return [measure.difference(rows, want) for measure in failed], rows


def _row_index(row: int, tensor: Value) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(row, tensor.shape[:-1]))


def _cosines(got: Array, want: Array, kept: Array, mask_from: float) -> Array:
    """Return each row's cosine similarity, which is exactly 1 where the two point the same way.

    A mask value that both sides have counts as 0: one shared -1e9 would make any two rows look alike.
    """
    with np.errstate(all="ignore"):
        shared_mask = (np.abs(want) >= mask_from) & (np.abs(got - want) <= 0.01 * np.abs(want))
    got_units = _unit_rows(got, kept & ~shared_mask)
    want_units = _unit_rows(want, kept & ~shared_mask)
    are_equal = (got_units == want_units).all(axis=1)
    return np.where(are_equal, 1.0, (got_units * want_units).sum(axis=1))


def _unit_rows(rows: Array, kept: Array) -> Array:
    """Scale each row to length 1. NaN and infinities are matched by place elsewhere, and here count as 0."""
    rows = np.where(kept & np.isfinite(rows), rows, 0)
    # First by the peak, so that the squares do not overflow.
    peaks = np.abs(rows).max(axis=1, keepdims=True)
    rows = rows / np.where(peaks == 0, 1, peaks)
    units: Array = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)
    return units


def _has_other_top(got: Array, want: Array, kept: Array, k: int) -> Array:
    """Say for each row whether its k largest values lie elsewhere than the golden's.

    Ties in the golden may fall either way. A tie in `got` does not get the benefit of the doubt.
    """
    got = np.where(kept & ~np.isnan(got), got, -np.inf)
    want = np.where(kept & ~np.isnan(want), want, -np.inf)
    got_kth = np.partition(got, -k, axis=1)[:, [-k]]
    want_kth = np.partition(want, -k, axis=1)[:, [-k]]
    wrongly_in = (got >= got_kth) & (want < want_kth)
    wrongly_out = (got < got_kth) & (want > want_kth)
    return np.asarray((wrongly_in | wrongly_out).any(axis=1))
