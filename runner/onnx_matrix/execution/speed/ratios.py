"""From paired figures to a ratio, its interval and its change. These are pure functions."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from onnx_matrix.execution.speed.records import Ratio
from onnx_matrix.tolerance import SpeedChange, SpeedMeasure

# The chance that one interval misses the true median. That any of a measurement's does is under 4%.
_RISK = 0.01
# The fewest figures whose range is such an interval.
MIN_ROUNDS = 8
# A smaller difference, in seconds or bytes, decides nothing.
SLIGHT: dict[SpeedMeasure, float] = {"latency": 5e-6, "load": 0.010, "memory": 16e6}
# A smaller figure counts as this, so that every pair has a ratio.
_RESOLUTION: dict[SpeedMeasure, float] = {"latency": 1e-7, "load": 1e-7, "memory": 1e6}


class Pair(NamedTuple):
    """The two sides' figures, taken in the same moments."""

    before: float
    after: float


def summarise(measure: SpeedMeasure, rounds: Sequence[Pair], limit: float) -> Ratio:
    """Return what the rounds say of a measure. Each round must have had processes of its own."""
    least = _RESOLUTION[measure]
    pairs = [Pair(max(pair.before, least), max(pair.after, least)) for pair in rounds]
    ratios = [pair.after / pair.before for pair in pairs]
    low, high = median_interval(ratios)
    before = median(pair.before for pair in pairs)
    ratio = median(ratios)
    after = before * ratio
    worse_above = max(limit, 1 + SLIGHT[measure] / before)
    better_below = 1 / max(limit, 1 + SLIGHT[measure] / after)
    change = _change(low, high, worse_above, better_below) if len(pairs) >= MIN_ROUNDS else "unsettled"
    is_slight = change == "same" and (high > limit or high < 1 / limit)
    return Ratio(measure, change, ratio, low, high, limit, before, after, len(pairs), is_slight)


def median_interval(figures: Sequence[float]) -> tuple[float, float]:
    """Return the sign test's interval for the median, which holds whatever the shape of the noise.

    With fewer than `MIN_ROUNDS` figures it is their range, which is less sure.
    """
    ordered = sorted(figures)
    count = len(ordered)
    left_out = 0
    while 2 * _chance_of_at_most(left_out + 1, count) <= _RISK:
        left_out += 1
    return ordered[left_out], ordered[-1 - left_out]


def typical(seconds: Sequence[float]) -> float:
    """Return a burst's lower quartile. Its first runs find cold caches, and noise only ever adds time."""
    return sorted(seconds)[(len(seconds) - 1) // 4]


def middle_pair(pairs: Sequence[Pair]) -> Pair:
    """Return one pair that stands for several: it has their median ratio, and their median figure before."""
    least = min(_RESOLUTION.values())
    before = median(pair.before for pair in pairs)
    # Of logarithms, so that the middle of two ratios favours neither side.
    logarithms = [math.log(max(pair.after, least) / max(pair.before, least)) for pair in pairs]
    return Pair(before, before * math.exp(median(logarithms)))


def worst(ratios: Sequence[Ratio]) -> Ratio:
    """Return the ratio with the gravest change, and of those the highest that is not slight."""
    mildest_first = ("better", "same", "unsettled", "worse")
    return max(ratios, key=lambda each: (mildest_first.index(each.change), not each.is_slight, each.ratio))


def _change(low: float, high: float, worse_above: float, better_below: float) -> SpeedChange:
    if low > worse_above:
        return "worse"
    if high > worse_above:
        return "unsettled"
    return "better" if high < better_below else "same"


def _chance_of_at_most(heads: int, tosses: int) -> float:
    return sum(math.comb(tosses, number) for number in range(heads + 1)) * 0.5**tosses
