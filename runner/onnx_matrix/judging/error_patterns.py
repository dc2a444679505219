"""What a difference looks like, where that is plain."""

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.judging.elements import fits_float32, is_narrow_integer
from onnx_matrix.judging.kinds import scales_of
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, is_float

ONE_STEP = "one quantisation step off"
_LARGEST = 1 << 21


def describe(got: Value, want: Value, blobs: Blobs, limit: float, quantised: bool) -> str:
    if want.dtype in ("string", "bool", "complex64", "complex128") or want.count > _LARGEST:
        return ""
    floats = is_float(want.dtype)
    with np.errstate(all="ignore"):
        ours, theirs = (arrays.load_tensor(side, blobs).astype(np.float64) for side in (got, want))
        for test, look in ((np.isnan, "new NaNs"), (np.isinf, "new infinities")):
            if (test(ours) & np.isfinite(theirs)).any() or test(ours).sum() > test(theirs).sum():
                return look
        finite = np.isfinite(theirs)
        if not np.array_equal(ours[~finite], theirs[~finite], equal_nan=True):
            return ""
        slack = np.zeros(want.shape)
        if floats:
            flat = theirs.reshape(-1)
            scales = scales_of(want, blobs, None, limit, got.dtype).at(0, flat)
            slack = limit * (np.abs(flat) + scales).reshape(want.shape)
        wrong = finite & (np.abs(ours - theirs) > slack)
        if not wrong.any():
            return ""
        if (
            got.dtype == "float64"
            and np.allclose(ours, theirs, rtol=1e-5, atol=0)
            and fits_float32(got, blobs)
        ):
            return "no more precise than float32"
        gaps = np.abs(ours - theirs)[wrong]
        step = float(np.median(gaps))
        if quantised and np.allclose(gaps, step, rtol=0.02, atol=0):
            values = np.concatenate([ours[finite], theirs[finite]])
            if _is_grid(values, step) if floats else step == 1 and is_narrow_integer(want.dtype):
                return f"{ONE_STEP} ({step:.4g})"
        return (finite.all() and _overall(ours, theirs, wrong, slack)) or _borders(wrong)


def _is_grid(values: Array, step: float) -> bool:
    """Any two values lie on a grid of their own distance, so it takes a third to show one."""
    places = (values - values.min()) / step
    return bool(np.abs(places - np.round(places)).max() < 0.1 and places.max() > 1.5)


def _overall(got: Array, want: Array, wrong: Array, slack: Array) -> str:
    if wrong.sum() < 2:
        return ""
    if not got[wrong].any():
        return "all zeros" if not got.any() else "zeros in place of values"
    gap = got - want
    # Errors that are barely beyond the limit would fit any pattern to within that limit.
    slack = np.minimum(slack, np.abs(gap).max() / 10)
    if wrong.all() and (np.abs(gap - gap.mean()) <= slack).all():
        return f"a constant offset of {gap.mean():.4g}"
    factor = float((got * want).sum() / (want * want).sum())
    if np.unique(want[want != 0]).size > 2 and (np.abs(got - factor * want) <= slack * abs(factor)).all():
        return f"a constant factor of {factor:.4g}"
    for axis in range(gap.ndim):
        others = tuple(other for other in range(gap.ndim) if other != axis)
        if gap.size >= 3 * gap.shape[axis] and (np.abs(gap - gap.mean(others, keepdims=True)) <= slack).all():
            return f"a constant offset for each index of axis {axis}, as when a bias is lost"
    return ""


def _borders(wrong: Array) -> str:
    """Of the spatial axes of an image or a signal: those after batch and channel."""
    spatial = [size for size in wrong.shape[2:] if size > 1]
    if not spatial or min(spatial) < 3 or wrong.sum() < 2:
        return ""
    margins = [max(1, size // 8) if size > 1 else 0 for size in wrong.shape[2:]]
    inside = [slice(margin, size - margin) for margin, size in zip(margins, wrong.shape[2:], strict=True)]
    inner = wrong[(slice(None), slice(None), *inside)]
    by_chance = (1 - inner.size / wrong.size) ** int(wrong.sum())
    return "at the borders only" if not inner.any() and by_chance < 0.2 else ""
