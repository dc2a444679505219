"""Lays out a plot of ratios. Places across are in percent, so it fits any width with its text unscaled."""

import math
from itertools import pairwise

from onnx_matrix.record import Record
from onnx_matrix.reports.document import Plot, Point
from onnx_matrix.reports.text import shorten

HEIGHT = 170
_TOP = 8
_MAX_TICKS = 6
# As many labels as fit side by side on a phone.
_MAX_LABELS_ON_PHONE = 24
_PIXELS_A_CHARACTER = 6.5
_MAX_LABEL = 16


class Dot(Record):
    """A point's place. One that has no ratio has only its label."""

    point: Point
    label: str
    x: str
    y: float = 0
    top: float = 0
    bottom: float = 0
    is_crowded: bool = False
    """Its label gives way on a narrow screen."""


class Drawing(Record):
    dots: list[Dot]
    joins: list[tuple[Dot, Dot]]
    ticks: list[tuple[float, str]]
    limit_y: float
    height: int
    """With the labels."""


class _Scale(Record):
    """Logarithmic, so that half is as far from 1 as double."""

    low: float
    high: float

    def y(self, ratio: float) -> float:
        share = math.log(self.high / ratio) / math.log(self.high / self.low)
        return round(_TOP + share * (HEIGHT - 2 * _TOP), 1)


def lay_out(plot: Plot) -> Drawing:
    ends = [plot.limit, 1 / plot.limit]
    for point in plot.points:
        ends += point.interval or ()
    scale = _Scale(min(ends) / 1.1, max(ends) * 1.1)
    every = math.ceil(len(plot.points) / _MAX_LABELS_ON_PHONE)
    dots = []
    for number, point in enumerate(plot.points):
        x = f"{100 * (number + 0.5) / len(plot.points):.2f}%"
        dots.append(_dot(point, x, scale, is_crowded=number % every != 0))
    joins = list(pairwise(dot for dot in dots if dot.point.interval))
    ticks = [(scale.y(ratio), f"{ratio:g}x") for ratio in _round_ratios(scale)]
    longest = max(len(dot.label) for dot in dots)
    return Drawing(
        dots, joins, ticks, scale.y(plot.limit), HEIGHT + 10 + round(longest * _PIXELS_A_CHARACTER)
    )


def _dot(point: Point, x: str, scale: _Scale, is_crowded: bool) -> Dot:
    label = shorten(point.label, _MAX_LABEL)
    if point.interval is None:
        return Dot(point, label, x, is_crowded=is_crowded)
    low, high = point.interval
    return Dot(point, label, x, scale.y(point.ratio), scale.y(high), scale.y(low), is_crowded)


def _round_ratios(scale: _Scale) -> list[float]:
    """Return a few round numbers on the scale, with 1 among them."""
    for leading in ((1, 1.5, 2, 3, 5, 8), (1, 2, 5), (1, 3), (1,)):
        ratios = []
        for power in range(math.floor(math.log10(scale.low)), math.ceil(math.log10(scale.high))):
            ratios += [first * 10.0**power for first in leading]
        ratios = [ratio for ratio in ratios if scale.low <= ratio <= scale.high]
        if len(ratios) <= _MAX_TICKS:
            break
    return ratios
