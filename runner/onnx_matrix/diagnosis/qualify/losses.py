"""The values that a candidate gets far more wrong than a baseline that is wrong itself."""

from dataclasses import replace

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.diagnosis.qualify.changes import FURTHER
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value

_CHUNK = 1 << 16


def without_old_faults(new: Value, old: Value, golden: Value, blobs: Blobs) -> Value:
    """Return `new` with the golden's value in each place where it is no worse than `old`.

    What then differs from the golden is the candidate's own doing, however large the baseline's misses are.
    """
    if len({_layout(value) for value in (new, old, golden)}) > 1:
        return new
    if new.kind != "tensor":
        members = zip(new.items, old.items, golden.items, strict=True)
        return replace(new, items=tuple(without_old_faults(*member, blobs) for member in members))
    if new == old:
        return golden
    if new.dtype == "string":
        ours, theirs, right = (arrays.load_tensor(value, blobs) for value in (new, old, golden))
        return arrays.store(np.where(theirs != right, right, ours), blobs)
    chunks = [arrays.chunks(value, blobs, _CHUNK) for value in (new, old, golden)]
    mended = (arrays.blob_bytes(_mended(*parts)) for parts in zip(*chunks, strict=True))
    return replace(new, blob=blobs.put_chunks(mended))


def _layout(value: Value) -> object:
    return value.kind, value.dtype, value.shape, len(value.items)


def _mended(new: Array, old: Array, golden: Array) -> Array:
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
