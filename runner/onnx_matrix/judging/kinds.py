"""The kinds of value in one tensor, such as scores beside pixels, and the scale that each is held to.

Held to the scale of the pixels, a wrong score would pass. So values that are clearly smaller than the rest,
and too many to be so by chance, are a kind with a scale of its own. A kind is found as a slice along an
axis, such as a column, or as the values of magnitude 1 or less wherever they lie.
"""

import math
from dataclasses import replace

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.graph.ports import NO_FLOOR, Floor
from onnx_matrix.judging.scale import MASKED_BELOW, Keep, Sizes, real_values, sizes_of
from onnx_matrix.record import Record
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value

# A kind is at least this many times smaller than the tensor's median.
_APART = 10
# The values of a kind are set beside those up to this many times their size.
_NEIGHBOURHOOD = 32
_MAX_AXIS_LENGTH = 1 << 16
_SAMPLE_PER_AXIS = 1 << 16
# Fewer values may all be positive by chance.
_MIN_VALUES = 8
# Up to this many values, all positive, may be a row or two of coordinates with a lone score.
_A_FEW_ROWS = 1024
_CHUNK = 1 << 18
# From this limit on, the precision is 16 bits or so.
_COARSE = 1e-3


class _Axis(Record):
    """An axis along which some slices are a kind."""

    stride: int
    scales: Array
    """One for each index."""

    def spread(self, start: int, count: int) -> Array:
        """Give the scale of each of `count` elements from `start` on."""
        # The elements lie in runs of `stride`, and each run has the next index of the axis.
        first = start // self.stride
        last = (start + count - 1) // self.stride
        begin = first % self.scales.size
        end = begin + last - first + 1
        scales = np.tile(self.scales, math.ceil(end / self.scales.size))[begin:end]
        if self.stride == 1:
            return scales
        edges = np.clip(np.arange(first, last + 2) * self.stride, start, start + count)
        return np.repeat(scales, np.diff(edges))


class Scales(Record):
    """The default rule's scale for every element of a golden tensor."""

    whole: float
    axes: tuple[_Axis, ...] = ()
    fractions: float | None = None
    """For values of magnitude 1 or less, wherever they lie, if they are a kind."""
    least: Floor = NO_FLOOR
    """The scales that leave room for the output's floor. Only these can exceed the whole tensor's."""

    def at(self, start: int, golden: Array) -> Array:
        """Give the scales of a flat run of the golden's elements: one for each, or one for all."""
        scales = np.asarray(self.whole)
        for axis in self.axes:
            scales = np.minimum(scales, axis.spread(start, golden.size))
        if self.fractions is not None:
            scales = np.where(np.abs(golden) <= 1, np.minimum(scales, self.fractions), scales)
        if self.least.negative > scales.min(initial=np.inf):
            scales = np.maximum(scales, np.where(golden > 0, self.least.anywhere, self.least.negative))
        return scales


def scales_of(
    golden: Value, blobs: Blobs, keep: Keep, limit: float, dtype: str, floor: Floor = NO_FLOOR
) -> Scales:
    """Find the scales by which a tensor of type `dtype` is compared with `golden` under `limit`."""
    least = Floor(floor.anywhere / limit, floor.negative / limit)
    return replace(_scales_of_kinds(golden, blobs, keep, limit, dtype), least=least)


def _scales_of_kinds(golden: Value, blobs: Blobs, keep: Keep, limit: float, dtype: str) -> Scales:
    sizes = sizes_of(golden, blobs, keep)
    # Below its smallest normal number, float16 has steps of one size whatever the value.
    smallest = float(np.finfo(np.float16).smallest_normal) if dtype == "float16" else 0.0
    if sizes.scale <= smallest:
        return Scales(smallest)
    floors = _floors(sizes.large, limit, "complex" in dtype, smallest)
    if min(floors.general, floors.scores) >= sizes.scale:
        return Scales(sizes.scale)
    axes = []
    with np.errstate(all="ignore"):
        for axis, slices in _sample_slices(golden, blobs, keep).items():
            scales = _slice_scales(slices, sizes, floors)
            if scales.min() < sizes.scale:
                axes.append(_Axis(math.prod(golden.shape[axis + 1 :]), scales))
    return Scales(sizes.scale, tuple(axes), _fraction_scale(sizes, floors, golden.count))


class _Floors(Record):
    """The lowest scale that a kind may have, since it may be small only because large values cancelled."""

    general: float
    scores: float

    def of(self, count: Array | int, lowest: Array, highest: Array) -> Array:
        """Give each kind's floor. What cancellation leaves has either sign, or zeros; scores have neither."""
        are_scores = (count >= _MIN_VALUES) & (lowest > 0) & (lowest < highest) & (highest <= 1)
        return np.where(are_scores, self.scores, self.general)


def _floors(large: float, limit: float, is_complex: bool, smallest: float) -> _Floors:
    """Give floors with room for the rounding of values of size `large`, and none for a wrong score."""
    if limit >= _COARSE:
        # One step of a 16-bit pixel is as large as a score, so there is room only for values up to 1.
        general = min(large, 1.0)
        scores = 1 / 8
    else:
        general = min(large / 32, _COARSE / limit)
        # Kernels such as Sigmoid are exact to a step of 1, however small the result.
        scores = max(general, 1 / 32) / 8
    general = max(general, smallest)
    return _Floors(general, general if is_complex else scores)


def _stand_out(count: Array | int, neighbours: Array | int, share: Array | float) -> Array:
    """Say whether `count` small values are too many to be the `share` of their neighbours that chance gives.

    Values of one kind that pass through zero are evenly spread near it.
    """
    by_chance = neighbours * share
    return np.asarray(count >= 2 * (by_chance + np.sqrt(by_chance)))


def _fraction_scale(sizes: Sizes, floors: _Floors, count: int) -> float | None:
    """Give the scale of scores that no axis sets apart, as in one row or a flattened table, or None."""
    if sizes.median < _APART:
        return None
    magnitudes = np.abs(sizes.sample)
    fractions = sizes.sample[magnitudes <= 1]
    if not fractions.size:
        return None
    reach = min(_NEIGHBOURHOOD, sizes.median)
    neighbours = int(np.count_nonzero(magnitudes <= reach))
    # Values that are never negative, and seldom zero, did not come near zero by cancelling.
    are_coordinates = 0.75 * count <= sizes.sample.size <= _A_FEW_ROWS and sizes.sample.min() > 0
    if not are_coordinates and not _stand_out(fractions.size, neighbours, 1 / reach):
        return None
    floor = floors.of(fractions.size, fractions.min(), fractions.max())
    scale = max(float(np.median(np.abs(fractions))), float(floor))
    return scale if scale < sizes.scale else None


def _slice_scales(slices: Array, sizes: Sizes, floors: _Floors) -> Array:
    """Give each index of an axis a scale. `slices` has a row of values for each, with NaN for none."""
    zeros = np.count_nonzero(slices == 0, axis=1)
    magnitudes = np.sort(np.where(slices == 0, np.nan, np.abs(slices)), axis=1)
    counts = np.count_nonzero(~np.isnan(magnitudes), axis=1)
    medians = magnitudes[np.arange(counts.size), counts // 2]
    # One value alone is often near zero by chance.
    is_no_accident = (counts > 1) | (medians * 100 * counts.size <= sizes.median)
    apart = is_no_accident & (medians <= _largest_apart(medians[counts > 0], sizes.median))
    # Zeros that fill their slices are a kind. Those strewn about, as after a Relu, are not.
    blank = (counts == 0) & (zeros > 1)
    if zeros[blank].sum() >= 0.9 * zeros.sum():
        apart |= blank
    if not apart.any():
        return np.full(counts.size, sizes.scale)
    lowest = np.fmin.reduce(slices, axis=1)
    highest = np.fmax.reduce(slices, axis=1)
    floor = floors.of(counts, lowest, highest)
    # A normalisation turns a flat row or channel into one value, and magnifies its rounding as it does.
    is_flat = (lowest == highest) & (counts + zeros > 1)
    floor = np.where(is_flat, np.maximum(floor, 1.0), floor)
    return np.where(apart, np.fmax(medians, floor), sizes.scale)


def _largest_apart(medians: Array, typical: float) -> float:
    """Give the largest of the slices' medians that belongs to a smaller kind, or 0."""
    ranked = np.sort(medians)
    small = ranked[ranked <= typical / _APART]
    reach = np.minimum(small * _NEIGHBOURHOOD, typical / 2)
    neighbours = np.searchsorted(ranked, reach, side="right")
    apart = _stand_out(np.arange(1, small.size + 1), neighbours, small / reach)
    return float(small[apart].max(initial=0))


def _sample_slices(value: Value, blobs: Blobs, keep: Keep) -> dict[int, Array]:
    """Read, for each axis, a row of values for each of its indices. What gives no size is NaN."""
    axes = [axis for axis, length in enumerate(value.shape) if 1 < length <= _MAX_AXIS_LENGTH]
    if not axes:
        return {}
    places = {axis: _places(value, axis) for axis in axes}
    samples = {axis: np.empty(places[axis].size) for axis in axes}
    # Each axis's places are sorted, so that one pass over the tensor serves them all.
    orders = {axis: np.argsort(places[axis], kind="stable") for axis in axes}
    sorted_places = {axis: places[axis][orders[axis]] for axis in axes}
    for start in range(0, value.count, _CHUNK):
        count = min(_CHUNK, value.count - start)
        chunk = arrays.window(value, blobs, start, count)
        kept = keep(start, count) if keep else None
        for axis in axes:
            low, high = np.searchsorted(sorted_places[axis], [start, start + count])
            offsets = sorted_places[axis][low:high] - start
            values = real_values(chunk[offsets])
            values[np.isinf(values) | (values <= MASKED_BELOW)] = np.nan
            if kept is not None:
                values[~kept[offsets]] = np.nan
            samples[axis][orders[axis][low:high]] = values
    return {axis: samples[axis].reshape(value.shape[axis], -1) for axis in axes}


def _places(value: Value, axis: int) -> Array:
    """Choose the flat positions that stand for each index of an axis, one index after another."""
    length = value.shape[axis]
    stride = math.prod(value.shape[axis + 1 :])
    available = value.count // length
    wanted = max(_MIN_VALUES, _SAMPLE_PER_AXIS // length)
    if available <= wanted:
        chosen = np.arange(available)
    else:
        # Steps of the golden ratio spread evenly, and fall in with the period of no other axis.
        fractions = np.arange(wanted) * (math.sqrt(5) - 1) / 2 % 1
        chosen = np.sort((fractions * available).astype(np.int64))
    at_index_zero = chosen // stride * (stride * length) + chosen % stride
    places: Array = np.add.outer(np.arange(length) * stride, at_index_zero)
    return places.reshape(-1)
