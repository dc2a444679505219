"""How large a failing tensor's errors are, and where in it they lie, counted a chunk at a time."""

import math
import re
from dataclasses import replace

import numpy as np

from onnx_matrix.collector.results import Result, Run
from onnx_matrix.errors import StoredFileError
from onnx_matrix.judging import Difference, second_runs
from onnx_matrix.judging.elements import ChunkErrors, errors_by_chunk
from onnx_matrix.judging.settings import CompareSettings, settings_for
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record
from onnx_matrix.values import Value, Values, is_float

DRAWN_KINDS = (Reason.VALUES, Reason.NON_FINITE, Reason.COSINE, Reason.TOP_K)
MAX_PICTURES = 1000
_MAX_ELEMENTS = 1 << 29
_MAX_ROWS = 32
_MAX_COLUMNS = 64
# A histogram's bins: one for no error, one for each power of ten, and one for errors that have no size.
_MIN_DECADE = -20
_DECADES = 41
_EXACT = 0
_UNMEASURED = _DECADES + 1
_NO_ROOM = "Not drawn, as this run has too many distinct failures. Rerun this cell with --html."
_NO_TENSOR = "Not drawn, as a tensor is missing from the results folder."


class Bar(Record):
    label: str
    within: int
    beyond: int


class Map(Record):
    """One or two axes of the tensor, cut into bins. The other axes are summed over."""

    axes: tuple[int, ...]
    edges: tuple[list[int], ...]
    """For each axis, the index at which each bin starts, then the axis's length."""
    beyond: list[int]
    """For each bin in row order, the elements beyond the tolerance."""


class Picture(Record):
    tensor: str
    shape: tuple[int, ...]
    measure: str
    rule: str
    bars: list[Bar]
    maps: list[Map]


class Gallery:
    """A run's pictures. Each distinct pair of tensors is read once, however many cells gave it."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._specs = {spec.case.name: spec for spec in run.plan.subjects}
        self._known: dict[object, int | str | None] = {}
        self._elements = 0
        self.pictures: list[Picture] = []

    def add(self, result: Result, difference: Difference) -> int | str | None:
        """Draw a difference. Return its picture's number, a sentence on why there is none, or None."""
        runs = result.outcome.runs[1:] if result.verdict.in_second_run else result.outcome.outputs
        got = _tensor_at(runs, difference)
        key = result.case, got, difference, result.outcome.ran.get("precision")
        if key not in self._known:
            try:
                self._known[key] = self._draw(result, difference, got)
            except (OSError, StoredFileError):
                self._known[key] = _NO_TENSOR
        return self._known[key]

    def _draw(self, result: Result, difference: Difference, got: Value | None) -> int | str | None:
        if len(self.pictures) >= MAX_PICTURES or self._elements >= _MAX_ELEMENTS:
            return _NO_ROOM
        spec = self._specs[result.case]
        golden = self._run.evidence[result.case].golden
        if result.verdict.in_second_run:
            golden = second_runs.golden_for(spec.case, golden)
        settings = settings_for(spec.case, spec.tolerance, self._run.blobs, golden)
        settings = replace(settings, precision=result.outcome.ran.get("precision", ""))
        # Where the golden is disputed, the difference may be from either side.
        for witness in (golden.witness, golden.rival):
            want = _tensor_at(witness.outputs, difference) if witness else None
            if got and want and got != want and got.shape == want.shape:
                self._elements += want.count
                if picture := draw(got, want, difference, settings):
                    self.pictures.append(picture)
                    return len(self.pictures) - 1
        return None


def _tensor_at(outputs: tuple[Values, ...], difference: Difference) -> Value | None:
    """Find the tensor that a difference is about, also inside a sequence or a map."""
    if difference.data_set >= len(outputs):
        return None
    value = outputs[difference.data_set].get(difference.output)
    for index in re.findall(r"\d+", difference.member):
        if value is None:
            return None
        members = value.items[1:] if value.kind == "map" else value.items  # a map's keys come first
        value = members[int(index)] if int(index) < len(members) else None
    return value if value and value.kind == "tensor" else None


def draw(got: Value, want: Value, difference: Difference, settings: CompareSettings) -> Picture | None:
    """Draw the errors between two tensors. None if they are not the two that gave the difference."""
    rule = settings.rule_for(difference.output, want)
    limit = settings.limit_for_tensor(difference.output, got)
    keep, _ = settings.mask_for(difference.output, difference.data_set, want)
    tally = _Tally(want.shape)
    floor = settings.floor(difference.output)
    for chunk in errors_by_chunk(got, want, settings.blobs, rule, limit, keep, floor):
        tally.add(chunk)
    counts: dict[str, int] = {Reason.VALUES: tally.beyond.sum(), Reason.NON_FINITE: tally.beyond[_UNMEASURED]}
    if difference.kind in counts and counts[difference.kind] != difference.count:
        return None
    measure = "absolute"
    if rule.has_bounds:
        stated = f"atol {rule.atol or 0:g}, rtol {rule.rtol or 0:g}"
    elif is_float(want.dtype):
        measure = "relative"
        stated = f"the default limit of {limit:g}"
    else:
        stated = "exact equality"
    bars = tally.bars("NaN, inf" if is_float(want.dtype) else "other")
    return Picture(got.describe(), want.shape, measure, stated, bars, tally.maps())


class _Tally:
    """Counts a tensor's errors by their size, and the failing ones by their place."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = shape
        self._all = np.zeros(_UNMEASURED + 1, np.int64)
        self.beyond = np.zeros(_UNMEASURED + 1, np.int64)
        self._by_axes = {axes: np.zeros(_bin_counts(shape, axes), np.int64) for axes in _mapped_axes(shape)}

    def add(self, chunk: ChunkErrors) -> None:
        with np.errstate(all="ignore"):
            decades = np.floor(np.log10(chunk.errors))
        bins = np.clip(decades - _MIN_DECADE, 0, _DECADES - 1) + 1
        bins[chunk.errors == 0] = _EXACT
        bins[np.isnan(chunk.errors)] = _UNMEASURED
        bins = bins.astype(np.intp)
        self._all += np.bincount(bins[chunk.kept], minlength=self._all.size)
        self.beyond += np.bincount(bins[chunk.failing], minlength=self._all.size)
        positions = chunk.start + np.flatnonzero(chunk.failing)
        for axes, counts in self._by_axes.items():
            flat_bins = np.zeros(positions.size, np.int64)
            for axis, bin_count in zip(axes, counts.shape, strict=True):
                length = self._shape[axis]
                indices = positions // math.prod(self._shape[axis + 1 :]) % length
                flat_bins = flat_bins * bin_count + indices * bin_count // length
            counts += np.bincount(flat_bins, minlength=counts.size).reshape(counts.shape)

    def bars(self, unmeasured_label: str) -> list[Bar]:
        """Give the bars from one below the smallest error to one above the largest."""
        labels = {_EXACT: "0"}
        used = np.flatnonzero(self._all[1:_UNMEASURED]) + 1
        if used.size:
            for number in range(max(1, used[0] - 1), min(_DECADES, used[-1] + 1) + 1):
                labels[number] = f"1e{number - 1 + _MIN_DECADE}"
        if self._all[_UNMEASURED]:
            labels[_UNMEASURED] = unmeasured_label
        within = self._all - self.beyond
        return [Bar(label, int(within[number]), int(self.beyond[number])) for number, label in labels.items()]

    def maps(self) -> list[Map]:
        maps = []
        for axes, counts in self._by_axes.items():
            lengths = [self._shape[axis] for axis in axes]
            edges = tuple(map(_bin_edges, lengths, counts.shape))
            maps.append(Map(axes, edges, counts.reshape(-1).tolist()))
        return maps


def _mapped_axes(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    """Make a plane of the last two axes longer than 1, as an image is read, and a strip of each other."""
    long_axes = [axis for axis, length in enumerate(shape) if length > 1]
    if not long_axes:
        return []
    strips = [(axis,) for axis in long_axes[:-2]]
    return [tuple(long_axes[-2:]), *strips]


def _bin_counts(shape: tuple[int, ...], axes: tuple[int, ...]) -> list[int]:
    rows = [min(shape[axis], _MAX_ROWS) for axis in axes[:-1]]
    return [*rows, min(shape[axes[-1]], _MAX_COLUMNS)]


def _bin_edges(length: int, bin_count: int) -> list[int]:
    return [(step * length + bin_count - 1) // bin_count for step in range(bin_count + 1)]
