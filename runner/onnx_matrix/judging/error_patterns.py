"""What a difference looks like, where that is plain."""

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.graph.ports import Floor
from onnx_matrix.judging.elements import fits_float32, is_narrow_integer
from onnx_matrix.judging.kinds import scales_of
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, is_float

ONE_STEP = "one quantisation step off"
_MAX_VALUES = 1 << 21


def describe(got: Value, want: Value, blobs: Blobs, limit: float, quantised: bool, floor: Floor) -> str:
    """Name the pattern of the errors beyond `limit`, such as "all zeros". Empty where there is none."""
    if want.dtype in ("string", "bool", "complex64", "complex128") or want.count > _MAX_VALUES:
        return ""
    with np.errstate(all="ignore"):
        got_array = arrays.load_tensor(got, blobs).astype(np.float64)
        want_array = arrays.load_tensor(want, blobs).astype(np.float64)
        if pattern := _new_non_finite(got_array, want_array):
            return pattern
        finite = np.isfinite(want_array)
        if not np.array_equal(got_array[~finite], want_array[~finite], equal_nan=True):
            return ""
        allowed = np.zeros(want.shape)
        if is_float(want.dtype):
            flat = want_array.reshape(-1)
            scales = scales_of(want, blobs, None, limit, got.dtype, floor).at(0, flat)
            allowed = limit * (np.abs(flat) + scales).reshape(want.shape)
        wrong = finite & (np.abs(got_array - want_array) > allowed)
        if not wrong.any():
            return ""
        if got.dtype == "float64":
            is_close = np.allclose(got_array, want_array, rtol=1e-5, atol=0)
            if is_close and fits_float32(got, blobs):
                return "no more precise than float32"
        if quantised and (pattern := _one_step(got_array, want_array, wrong, want.dtype)):
            return pattern
        if finite.all() and (pattern := _zeros_offset_or_factor(got_array, want_array, wrong, allowed)):
            return pattern
        return "at the borders only" if _is_at_the_borders(wrong) else ""


def _new_non_finite(got: Array, want: Array) -> str:
    for is_special, pattern in ((np.isnan, "new NaNs"), (np.isinf, "new infinities")):
        special = is_special(got)
        if (special & np.isfinite(want)).any() or special.sum() > is_special(want).sum():
            return pattern
    return ""


def _one_step(got: Array, want: Array, wrong: Array, dtype: str) -> str:
    """Name the pattern if every wrong value is one step off on a grid that all values lie on."""
    distances = np.abs(got - want)[wrong]
    step = float(np.median(distances))
    if not np.allclose(distances, step, rtol=0.02, atol=0):
        return ""
    if is_float(dtype):
        finite = np.isfinite(want)
        is_one_step = _is_grid(np.concatenate([got[finite], want[finite]]), step)
    else:
        is_one_step = step == 1 and is_narrow_integer(dtype)
    return f"{ONE_STEP} ({step:.4g})" if is_one_step else ""


def _is_grid(values: Array, step: float) -> bool:
    """Whether the values lie on a grid of this step. Any two do, so it takes a third point to show one."""
    places = (values - values.min()) / step
    return bool(np.abs(places - np.round(places)).max() < 0.1 and places.max() > 1.5)


def _zeros_offset_or_factor(got: Array, want: Array, wrong: Array, allowed: Array) -> str:
    """Name a pattern that holds for the whole tensor, to within the error `allowed` for each element."""
    if wrong.sum() < 2:
        return ""
    if not got[wrong].any():
        return "zeros in place of values" if got.any() else "all zeros"
    errors = got - want
    # Errors that are barely beyond the limit would fit any pattern to within that limit.
    slack = np.minimum(allowed, np.abs(errors).max() / 10)
    if wrong.all() and (np.abs(errors - errors.mean()) <= slack).all():
        return f"a constant offset of {errors.mean():.4g}"
    factor = float((got * want).sum() / (want * want).sum())
    if (np.abs(got - factor * want) <= slack * abs(factor)).all() and np.unique(want[want != 0]).size > 2:
        return f"a constant factor of {factor:.4g}"
    for axis, length in enumerate(errors.shape):
        if errors.size < 3 * length:
            continue  # too few values for each index to show that they share an offset
        other_axes = tuple(other for other in range(errors.ndim) if other != axis)
        offsets = errors.mean(other_axes, keepdims=True)
        if (np.abs(errors - offsets) <= slack).all():
            return f"a constant offset for each index of axis {axis}, as when a bias is lost"
    return ""


def _is_at_the_borders(wrong: Array) -> bool:
    """Whether the errors lie only at the edges of the spatial axes: those after batch and channel."""
    spatial = [size for size in wrong.shape[2:] if size > 1]
    if not spatial or min(spatial) < 3 or wrong.sum() < 2:
        return False
    inside = [slice(None), slice(None)]
    for size in wrong.shape[2:]:
        margin = max(1, size // 8) if size > 1 else 0
        inside.append(slice(margin, size - margin))
    inner = wrong[tuple(inside)]
    by_chance = (1 - inner.size / wrong.size) ** int(wrong.sum())
    return not inner.any() and by_chance < 0.2
