"""What a difference looks like, where that is plain."""

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, is_float

ONE_STEP = "one quantisation step off"
_LARGEST = 1 << 21


def describe(got: Value, want: Value, blobs: Blobs, limit: float, quantised: bool) -> str:
    if want.dtype in ("string", "bool") or want.count > _LARGEST:
        return ""
    ours, theirs = (arrays.load_tensor(side, blobs).astype(np.float64) for side in (got, want))
    if np.isnan(ours).sum() > np.isnan(theirs).sum():
        return "new NaNs"
    if not (np.isfinite(ours).all() and np.isfinite(theirs).all()):
        return "new infinities" if np.isinf(ours).sum() > np.isinf(theirs).sum() else ""
    with np.errstate(all="ignore"):
        gap = ours - theirs
        slack = (
            limit * (np.abs(theirs) + np.median(np.abs(theirs)))
            if is_float(want.dtype)
            else np.zeros(gap.shape)
        )
        wrong = np.abs(gap) > slack
        if not wrong.any():
            return ""
        if quantised and _is_one_step(np.abs(gap[wrong]), ours, theirs, is_float(want.dtype)):
            return f"{ONE_STEP} ({np.median(np.abs(gap[wrong])):.4g})"
        return _overall(ours, theirs, wrong, slack) or _borders(wrong)


def _is_one_step(gaps: Array, got: Array, want: Array, floats: bool) -> bool:
    """Every gap has one size, and all the values lie on a grid of that size."""
    step = float(np.median(gaps))
    if not np.allclose(gaps, step, rtol=0.02) or (not floats and step != 1):
        return False
    places = (np.concatenate([got.ravel(), want.ravel()]) - want.min()) / step
    return bool(np.abs(places - np.round(places)).max() < 0.1)


def _overall(got: Array, want: Array, wrong: Array, slack: Array) -> str:
    gap = got - want
    if wrong.sum() < 2:
        return ""
    if not got[wrong].any():
        return "all zeros" if not got.any() else "zeros in place of values"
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
