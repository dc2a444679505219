"""The order in which two sides take their turns, and when there have been enough of them."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from onnx_matrix.execution.speed.ratios import MIN_ROUNDS, SLIGHT, Pair, middle_pair, summarise, worst
from onnx_matrix.execution.speed.records import Comparison, Ratio, Unmeasured
from onnx_matrix.tolerance import SpeedMeasure

MAX_ROUNDS = 40
# An unsettled measure gets this many however slow the model: the fewest whose interval drops two outliers.
SURE_ROUNDS = 15
# After those, no round begins later than this.
PATIENCE_SECONDS = 20.0
# Of more data sets, a survey chooses this many for the rounds.
MAX_IN_ROUNDS = 3
BURST_SECONDS = 0.002
# A round's bursts take about this long, or half as long as its loads if that is longer.
_ROUND_SECONDS = 0.03
# The same after `MIN_ROUNDS`, where the noise has proved too great for short rounds.
_LATER_ROUND_SECONDS = 0.06
_MAX_PAIRS = 16
_NO_MEMORY = "A side's system does not tell its peak memory, or its process also optimised the model."


class Reading(NamedTuple):
    seconds: float
    """Of opening the model, or of a burst's typical run."""
    memory: int | None
    """The most bytes that the process has needed for the model so far."""


class Side(Protocol):
    """One cell. It does nothing between calls."""

    def open(self) -> Reading:
        """Open the model in a new process."""

    def burst(self, data_set: int, seconds: float) -> Reading:
        """Run a data set once, and again until the time has passed."""

    def close(self) -> None:
        """End that process."""


def compare(
    before: Side,
    after: Side,
    data_sets: Sequence[str],
    limits: Mapping[SpeedMeasure, float],
    timeout: float,
    clock: Callable[[], float] = time.monotonic,
) -> Comparison:
    """Run rounds until every measure is settled, or the bounds on rounds and time are reached."""
    numbers = list(range(len(data_sets)))
    if len(numbers) > MAX_IN_ROUNDS and limits.keys() - {"load"}:
        # The job's own limit counts both sides' turns.
        deadline = clock() + timeout / 4
        numbers = _Round(before, after, after_starts=False).survey(numbers, lambda: clock() > deadline)
    samples = _Samples({number: data_sets[number] for number in numbers}, limits)
    began = clock()
    for number in range(MAX_ROUNDS):
        wanted = samples.unsettled()
        allowed = timeout if number < SURE_ROUNDS else min(timeout, PATIENCE_SECONDS)
        if not wanted or (number and clock() - began > allowed):
            break
        seconds = _ROUND_SECONDS if number < MIN_ROUNDS else _LATER_ROUND_SECONDS
        _Round(before, after, after_starts=number % 2 == 1).add_to(samples, wanted, seconds)
    return samples.comparison()


class _Samples:
    """A pair from each round: for latency in each data set, and for the other measures."""

    def __init__(self, data_sets: Mapping[int, str], limits: Mapping[SpeedMeasure, float]) -> None:
        self.data_sets = data_sets
        self.heaviest = ""
        """The data set that sets the peak memory of the side `after`, if one does."""
        self._limits = dict(limits)
        self._pairs: dict[SpeedMeasure, dict[str, list[Pair]]] = defaultdict(lambda: defaultdict(list))
        self._unmeasured: list[Unmeasured] = []

    def add(self, measure: SpeedMeasure, pair: Pair, data_set: str = "") -> None:
        self._pairs[measure][data_set].append(pair)

    def give_up(self, measure: SpeedMeasure, why: str) -> None:
        del self._limits[measure]
        self._unmeasured.append(Unmeasured(measure, why))

    def unsettled(self) -> list[SpeedMeasure]:
        measures = []
        for measure in self._limits:
            if not self._pairs[measure] or self._ratio(measure).change == "unsettled":
                measures.append(measure)
        return measures

    def comparison(self) -> Comparison:
        return Comparison(tuple(map(self._ratio, self._limits)), tuple(self._unmeasured))

    def _ratio(self, measure: SpeedMeasure) -> Ratio:
        ratios = []
        for data_set, pairs in self._pairs[measure].items():
            ratios.append(replace(summarise(measure, pairs, self._limits[measure]), data_set=data_set))
        if measure == "memory":
            return replace(worst(ratios), data_set=self.heaviest)
        return worst(ratios)


class _Round:
    """A new process on each side. One process can be lucky in where its memory lies, all its life."""

    def __init__(self, before: Side, after: Side, after_starts: bool) -> None:
        self._before = before
        self._after = after
        self._after_starts = after_starts
        self._latest: tuple[Reading, Reading]

    def add_to(self, samples: _Samples, wanted: Sequence[SpeedMeasure], seconds: float) -> None:
        load = self._in_turn(lambda side: side.open())
        if "load" in wanted:
            samples.add("load", load)
        seconds = max(seconds, sum(load) / 2) / len(samples.data_sets)
        for number, name in samples.data_sets.items():
            peak = self._peak()
            if "latency" in wanted:
                samples.add("latency", self._latency(number, seconds), name)
            elif "memory" in wanted:
                self._bursts(number)
            if self._peak() > peak + SLIGHT["memory"]:
                samples.heaviest = name
        if "memory" in wanted:
            self._add_memory(samples)
        self._close()

    def survey(self, data_sets: Sequence[int], is_late: Callable[[], bool]) -> list[int]:
        """Time each data set briefly. Return the one that sets the peak memory, and those that fare worst.

        These figures count for nothing else, since data sets are chosen for their bad luck too.
        """
        self._in_turn(lambda side: side.open())
        heaviest = data_sets[0]
        slowdowns: dict[int, float] = {}
        for number in data_sets:
            if len(slowdowns) >= MAX_IN_ROUNDS and is_late():
                break
            peak = self._peak()
            pair = self._latency(number, BURST_SECONDS)
            slowdowns[number] = pair.after / (pair.before + SLIGHT["latency"])
            if self._peak() > peak + SLIGHT["memory"]:
                heaviest = number
        self._close()
        del slowdowns[heaviest]
        worst_first = sorted(slowdowns, key=lambda number: -slowdowns[number])
        return [heaviest, *worst_first[: MAX_IN_ROUNDS - 1]]

    def _peak(self) -> int:
        """Return the memory that the side `after` has needed so far."""
        _, after = self._latest
        return after.memory or 0

    def _close(self) -> None:
        self._before.close()
        self._after.close()

    def _add_memory(self, samples: _Samples) -> None:
        before, after = self._latest
        if before.memory is None or after.memory is None:
            samples.give_up("memory", _NO_MEMORY)
        else:
            samples.add("memory", Pair(before.memory, after.memory))

    def _latency(self, data_set: int, seconds: float) -> Pair:
        """Take bursts for about that long, with each side first equally often."""
        pairs: list[Pair] = []
        spent = 0.0
        while spent < seconds and len(pairs) < _MAX_PAIRS:
            for _ in range(2):
                pair = self._bursts(data_set)
                pairs.append(pair)
                spent += max(pair.before, BURST_SECONDS) + max(pair.after, BURST_SECONDS)
        return middle_pair(pairs)

    def _bursts(self, data_set: int) -> Pair:
        self._after_starts = not self._after_starts
        return self._in_turn(lambda side: side.burst(data_set, BURST_SECONDS))

    def _in_turn(self, step: Callable[[Side], Reading]) -> Pair:
        """Have one side take the step and then the other, and return their times."""
        if self._after_starts:
            after = step(self._after)
            before = step(self._before)
        else:
            before = step(self._before)
            after = step(self._after)
        self._latest = before, after
        return Pair(before.seconds, after.seconds)
