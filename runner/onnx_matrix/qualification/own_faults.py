"""The values that a candidate gets more wrong than a baseline that is wrong itself.

`new` is the candidate's output and `old` the baseline's.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.qualification.changes import FURTHER
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, is_float

_CHUNK = 1 << 16


def without_old_faults(new: Value, old: Value, golden: Value, blobs: Blobs) -> Value:
    """Return `new` with the golden's value in each place where it is no worse than `old`.

    What then differs from the golden is the candidate's own doing, however large the baseline's misses are.
    """
    return _combine(new, old, golden, _golden_where_no_worse, blobs)


def only_moves_away(new: Value, old: Value, golden: Value, blobs: Blobs) -> Value:
    """Return `new` with the value of `old` in each place where it is nearer the golden than that."""
    return _combine(new, old, golden, _old_where_nearer, blobs)


def _combine(
    new: Value, old: Value, golden: Value, merge: Callable[[Array, Array, Array], Array], blobs: Blobs
) -> Value:
    """Merge the three element by element. Where their shapes or types differ, `new` stays as it is."""
    if len({_layout(value) for value in (new, old, golden)}) > 1:
        return new
    if new.kind != "tensor":
        members = zip(new.items, old.items, golden.items, strict=True)
        return replace(new, items=tuple(_combine(*member, merge, blobs) for member in members))
    if new.dtype == "string":
        texts = [arrays.load_tensor(value, blobs) for value in (new, old, golden)]
        return arrays.store(merge(*texts), blobs)
    chunks = [arrays.chunks(value, blobs, _CHUNK) for value in (new, old, golden)]
    combined = (arrays.blob_bytes(merge(*parts)) for parts in zip(*chunks, strict=True))
    return replace(new, blob=blobs.put_chunks(combined))


def _layout(value: Value) -> object:
    return value.kind, value.dtype, value.shape, len(value.items)


def _golden_where_no_worse(new: Array, old: Array, golden: Array) -> Array:
    if new.dtype == object:
        return np.where(old != golden, golden, new)
    wide = np.complex128 if new.dtype.kind == "c" else np.float64
    with np.errstate(all="ignore"):
        wide_new = new.astype(wide)
        wide_old = old.astype(wide)
        wide_golden = golden.astype(wide)
        alike = (new == old) | (np.isnan(wide_new) & np.isnan(wide_old))
        near = np.abs(wide_new - wide_golden) / FURTHER <= np.abs(wide_old - wide_golden)
        # Every number is equally far from a NaN or an infinity in the golden.
        near |= ~np.isfinite(wide_golden)
        # Large integers merge as floats, so whether the baseline was wrong is asked of the values themselves.
        was_wrong = old != golden
    no_worse = alike | (was_wrong & near & np.isfinite(wide_new) & np.isfinite(wide_old))
    mended = new.copy()
    mended[no_worse] = golden[no_worse]
    return mended


def _old_where_nearer(new: Array, old: Array, golden: Array) -> Array:
    both_nan = (new != new) & (golden != golden)  # np.isnan refuses strings
    nearer = (new == golden) | both_nan
    # One wrong label or index is no nearer to the right one than another.
    if is_float(arrays.dtype_name(new)):
        wide = np.complex128 if new.dtype.kind == "c" else np.float64
        with np.errstate(all="ignore"):
            wide_golden = golden.astype(wide)
            nearer |= np.abs(new.astype(wide) - wide_golden) < np.abs(old.astype(wide) - wide_golden)
    moved = new.copy()
    moved[nearer] = old[nearer]
    return moved
