"""The values that a candidate gets more wrong than a baseline that is wrong itself."""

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
    return _combined(new, old, golden, _mended, blobs)


def only_moves_away(new: Value, old: Value, golden: Value, blobs: Blobs) -> Value:
    """Return `new` with the value of `old` in each place where it is nearer the golden than that."""
    return _combined(new, old, golden, _unless_nearer, blobs)


def _combined(
    new: Value, old: Value, golden: Value, combine: Callable[[Array, Array, Array], Array], blobs: Blobs
) -> Value:
    """Combine the three element by element. Where their shapes or types differ, `new` stays as it is."""
    if len({_layout(value) for value in (new, old, golden)}) > 1:
        return new
    if new.kind != "tensor":
        members = zip(new.items, old.items, golden.items, strict=True)
        return replace(new, items=tuple(_combined(*member, combine, blobs) for member in members))
    if new.dtype == "string":
        texts = [arrays.load_tensor(value, blobs) for value in (new, old, golden)]
        return arrays.store(combine(*texts), blobs)
    chunks = [arrays.chunks(value, blobs, _CHUNK) for value in (new, old, golden)]
    combined = (arrays.blob_bytes(combine(*parts)) for parts in zip(*chunks, strict=True))
    return replace(new, blob=blobs.put_chunks(combined))


def _layout(value: Value) -> object:
    return value.kind, value.dtype, value.shape, len(value.items)


def _mended(new: Array, old: Array, golden: Array) -> Array:
    if new.dtype == object:
        return np.where(old != golden, golden, new)
    wide = np.complex128 if new.dtype.kind == "c" else np.float64
    with np.errstate(all="ignore"):
        ours, theirs, right = (side.astype(wide) for side in (new, old, golden))
        alike = (new == old) | (np.isnan(ours) & np.isnan(theirs))
        near = np.abs(ours - right) / FURTHER <= np.abs(theirs - right)
        # Every number is equally far from a NaN or an infinity in the golden.
        near |= ~np.isfinite(right)
        # Large integers merge as floats, so whether the baseline was wrong is asked of the values themselves.
        was_wrong = old != golden
    no_worse = alike | (was_wrong & near & np.isfinite(ours) & np.isfinite(theirs))
    mended = new.copy()
    mended[no_worse] = golden[no_worse]
    return mended


def _unless_nearer(new: Array, old: Array, golden: Array) -> Array:
    nearer = (new == golden) | ((new != new) & (golden != golden))
    # One wrong label or index is no nearer to the right one than another.
    if is_float(arrays.dtype_name(new)):
        wide = np.complex128 if new.dtype.kind == "c" else np.float64
        with np.errstate(all="ignore"):
            right = golden.astype(wide)
            nearer |= np.abs(new.astype(wide) - right) < np.abs(old.astype(wide) - right)
    moved = new.copy()
    moved[nearer] = old[nearer]
    return moved
