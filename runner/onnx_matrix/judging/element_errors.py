"""Each element's error in a chunk of two tensors, and whether it fails, for verdicts and error maps."""

from typing import NamedTuple

import numpy as np

from onnx_matrix.arrays import Array
from onnx_matrix.tolerance import Rule

_LARGEST = float(np.finfo(np.float64).max)
_HUGE = 1e300


class FloatErrors(NamedTuple):
    """Every error is 0 where an element is masked, or is not finite on both sides."""

    absolute: Array
    relative: Array
    """By the default rule."""
    unscaled: Array
    """The golden is 0 and gives no scale, so `relative` holds the absolute error."""
    badness: Array
    """The worst of the elements that fail has the most."""
    beyond: Array
    """Finite on both sides, and beyond the tolerance."""
    misplaced: Array
    """NaN or an infinity on one side, and something else on the other."""


class ExactErrors(NamedTuple):
    failing: Array
    absolute: Array | None = None
    """For integers of which some differ. It is 0 where an element is masked."""
    size: Array | None = None
    """The golden's magnitudes, beside `absolute`."""


def of_floats(
    got: Array, want: Array, scale: Array, rule: Rule, limit: float, kept: Array | None
) -> FloatErrors:
    """Judge by the rule's bounds, or else by `limit`. The caller silences numpy's floating-point errors."""
    wide = np.complex128 if np.iscomplexobj(want) else np.float64
    got = got.astype(wide)
    want = want.astype(wide)
    finite = np.isfinite(got) & np.isfinite(want)
    misplaced = ~finite & (got != want) & ~(np.isnan(got) & np.isnan(want))
    if kept is not None:
        finite &= kept
        misplaced &= kept
    absolute = np.where(finite, np.minimum(np.abs(got - want), _LARGEST), 0)
    size = np.where(finite, np.minimum(np.abs(want), _LARGEST), 0)
    # With no scale, a zero must be met exactly, and what misses it has only an absolute size.
    unscaled = (size == 0) & (scale == 0)
    # In two steps, so that values near the largest float64 do not overflow into a pass.
    larger = np.where(unscaled, 1, np.maximum(size, scale))
    relative = np.minimum(absolute / larger / (1 + np.minimum(size, scale) / larger), _HUGE)
    if rule.has_bounds:
        badness = absolute - _allowed(rule, size)
        beyond = badness > 0
    elif limit < np.inf:
        badness = relative
        beyond = relative > np.where(unscaled, 0, limit)
    else:
        badness = relative
        beyond = np.zeros(want.size, bool)
    return FloatErrors(absolute, relative, unscaled, badness, beyond, misplaced)


def of_exact(got: Array, want: Array, dtype: str, rule: Rule, kept: Array | None) -> ExactErrors:
    """Judge integers, booleans or strings. Integers are subtracted as such: floats merge large ones."""
    failing = got != want
    if kept is not None:
        failing &= kept
    if "int" not in dtype or not failing.any():
        return ExactErrors(failing)
    wide = np.uint64 if dtype == "uint64" else np.int64
    got = got.astype(wide)
    want = want.astype(wide)
    apart = np.maximum(got, want).view(np.uint64) - np.minimum(got, want).view(np.uint64)
    absolute = np.where(failing, apart.astype(np.float64), 0)
    size = np.abs(want.astype(np.float64))
    if rule.has_bounds:
        failing &= absolute > _allowed(rule, size)
    return ExactErrors(failing, absolute, size)


def _allowed(rule: Rule, size: Array) -> Array:
    return (rule.atol or 0) + (rule.rtol or 0) * size
