"""How large a failing tensor's errors are, and where in it they lie, counted a chunk at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.judging import Difference
from onnx_matrix.judging.comparison import CompareSettings
from onnx_matrix.judging.elements import CHUNK
from onnx_matrix.judging.kinds import Scales, scales_of
from onnx_matrix.judging.scale import Keep
from onnx_matrix.tolerance import Rule
from onnx_matrix.values import Value, Values, is_float

DRAWN_KINDS = ("values", "non-finite", "cosine", "top-k")
_MAX_ROWS, _MAX_COLUMNS = 32, 64
_MIN_DECADE, _DECADES = -20, 41
_EXACT, _UNMEASURED = 0, _DECADES + 1


@dataclass(frozen=True)
class Bar:
    label: str
    within: int
    beyond: int


@dataclass(frozen=True)
class Map:
    """One or two axes of the tensor, cut into bins. The other axes are summed over."""

    axes: tuple[int, ...]
    edges: tuple[list[int], ...]
    """For each axis, the index at which each bin starts, then the axis's length."""
    beyond: list[int]
    """For each bin in row order, the elements beyond the tolerance."""


@dataclass(frozen=True)
class Picture:
    tensor: str
    shape: tuple[int, ...]
    measure: str
    rule: str
    bars: list[Bar]
    maps: list[Map]


def tensor_at(outputs: tuple[Values, ...], difference: Difference) -> Value | None:
    if difference.data_set >= len(outputs):
        return None
    value = outputs[difference.data_set].get(difference.output)
    for step in filter(None, difference.member.strip("[]").split("][")):
        if value is None:
            break
        place = int(step) + (value.kind == "map")
        value = value.items[place] if place < len(value.items) else None
    return value if value and value.kind == "tensor" else None


def draw(got: Value, want: Value, difference: Difference, settings: CompareSettings) -> Picture | None:
    """None unless it counts the very elements that the verdict did: a picture must not contradict it."""
    rule = settings.tolerance.rule(difference.output)
    if not is_float(want.dtype) and not (
        "int" in want.dtype and settings.tolerance.names_limits_for(difference.output)
    ):
        rule = Rule(mask=rule.mask)
    limit = settings.limit(difference.output, got.dtype)
    tally = _Tally(want.shape)
    with np.errstate(all="ignore"):
        for chunk in _errors(
            got, want, settings, rule, limit, _keep(rule, want, settings, difference.data_set)
        ):
            tally.add(*chunk)
    beyond, unmeasured = int(tally.beyond.sum()), int(tally.beyond[_UNMEASURED])
    if difference.count != {"values": beyond, "non-finite": unmeasured}.get(
        difference.kind, difference.count
    ):
        return None
    relative = is_float(want.dtype) and not rule.has_bounds
    if rule.has_bounds:
        stated = f"atol {rule.atol or 0:g}, rtol {rule.rtol or 0:g}"
    else:
        stated = f"the default limit of {limit:g}" if relative else "exact equality"
    bars = tally.bars("NaN, inf" if is_float(want.dtype) else "other")
    return Picture(
        got.describe(), want.shape, "relative" if relative else "absolute", stated, bars, tally.maps()
    )


def _keep(rule: Rule, tensor: Value, settings: CompareSettings, data_set: int) -> Keep:
    mask = settings.inputs[data_set][rule.mask] if rule.mask else None
    if (
        not mask
        or mask.kind != "tensor"
        or mask.dtype == "string"
        or tensor.shape[: len(mask.shape)] != mask.shape
    ):
        return None
    flags, inner = arrays.load_tensor(mask, settings.blobs).reshape(-1) != 0, tensor.count // mask.count
    return lambda start, count: flags[np.arange(start, start + count) // inner]


def _errors(
    got: Value, want: Value, settings: CompareSettings, rule: Rule, limit: float, keep: Keep
) -> Iterator[tuple[int, Array, Array, Array]]:
    """For each chunk: its start, each error (NaN where there is no distance), which fail, and which count."""
    scales = scales_of(want, settings.blobs, keep, limit, got.dtype) if is_float(want.dtype) else Scales(0.0)
    wide = np.complex128 if "complex" in want.dtype else np.float64
    sides = (arrays.chunks(side, settings.blobs, CHUNK) for side in (got, want))
    for start, ours, theirs in zip(range(0, want.count, CHUNK), *sides, strict=True):
        if want.dtype == "string":
            error, size = np.where(ours != theirs, np.nan, 0.0), np.zeros(ours.size)
        elif is_float(want.dtype):
            error, size = _float_distance(ours.astype(wide), theirs.astype(wide))
        else:
            a, b = (side.astype(np.uint64 if want.dtype == "uint64" else np.int64) for side in (ours, theirs))
            apart = np.maximum(a, b).view(np.uint64) - np.minimum(a, b).view(np.uint64)
            error, size = apart.astype(np.float64), np.abs(b.astype(np.float64))
        allowed: Array | float = 0.0
        if rule.has_bounds:
            allowed = (rule.atol or 0) + (rule.rtol or 0) * size
        elif is_float(want.dtype):
            scale = scales.at(start, theirs)
            unscaled = (size == 0) & (scale == 0)
            larger = np.where(unscaled, 1, np.maximum(size, scale))
            error = error / larger / (1 + np.minimum(size, scale) / larger)
            allowed = np.where(unscaled, 0, limit)
        kept = keep(start, ours.size) if keep else np.ones(ours.size, bool)
        yield start, error, ~(error <= allowed) & kept, kept


def _float_distance(got: Array, want: Array) -> tuple[Array, Array]:
    finite = np.isfinite(got) & np.isfinite(want)
    same = (got == want) | (np.isnan(got) & np.isnan(want))
    distance, size = (np.minimum(np.abs(side), np.finfo(np.float64).max) for side in (got - want, want))
    return np.where(finite, distance, np.where(same, 0, np.nan)), np.where(finite, size, 0)


class _Tally:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self.all, self.beyond = np.zeros((2, _UNMEASURED + 1), np.int64)
        long = [axis for axis, length in enumerate(shape) if length > 1]
        # The last two axes make a plane, as an image or a matrix is read. Each other gets a strip.
        views = [tuple(long[-2:]), *((axis,) for axis in long[:-2])] if long else []
        self.views = {
            axes: np.zeros(
                [min(shape[a], _MAX_COLUMNS if a == axes[-1] else _MAX_ROWS) for a in axes], np.int64
            )
            for axes in views
        }

    def add(self, start: int, error: Array, failing: Array, kept: Array) -> None:
        decade = np.clip(np.floor(np.log10(error)) - _MIN_DECADE, 0, _DECADES - 1) + 1
        bins = np.where(np.isnan(error), _UNMEASURED, np.where(error == 0, _EXACT, decade)).astype(np.intp)
        self.all += np.bincount(bins[kept], minlength=self.all.size)
        self.beyond += np.bincount(bins[failing], minlength=self.all.size)
        positions = start + np.flatnonzero(failing)
        for axes, counts in self.views.items():
            flat = np.zeros(positions.size, np.int64)
            for axis, number in zip(axes, counts.shape, strict=True):
                index = positions // math.prod(self.shape[axis + 1 :]) % self.shape[axis]
                flat = flat * number + index * number // self.shape[axis]
            counts += np.bincount(flat, minlength=counts.size).reshape(counts.shape)

    def bars(self, unmeasured: str) -> list[Bar]:
        used = np.flatnonzero(self.all[1:_UNMEASURED]) + 1
        decades = range(max(1, used[0] - 1), min(_DECADES, used[-1] + 1) + 1) if used.size else range(0)
        labels = {_EXACT: "0"} | {number: f"1e{number - 1 + _MIN_DECADE}" for number in decades}
        labels |= {_UNMEASURED: unmeasured} if self.all[_UNMEASURED] else {}
        return [
            Bar(label, int(self.all[n] - self.beyond[n]), int(self.beyond[n])) for n, label in labels.items()
        ]

    def maps(self) -> list[Map]:
        return [
            Map(
                axes,
                tuple(
                    [-(-step * self.shape[axis] // number) for step in range(number + 1)]
                    for axis, number in zip(axes, counts.shape, strict=True)
                ),
                counts.reshape(-1).tolist(),
            )
            for axes, counts in self.views.items()
        ]
