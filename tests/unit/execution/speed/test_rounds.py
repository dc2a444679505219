import random
from collections import Counter

import pytest

from onnx_matrix.execution.speed import rounds
from onnx_matrix.execution.speed.ratios import MIN_ROUNDS, Pair, summarise
from onnx_matrix.execution.speed.rounds import Reading
from onnx_matrix.tolerance import SPEED_LIMITS


class Machine:
    """A made-up clock. With noise, the pace drifts by half, and one step in ten is interrupted."""

    def __init__(self, seed=None):
        self.now = 0.0
        self.steps = []
        self._random = None if seed is None else random.Random(seed)
        self._pace = 1.0

    def spend(self, seconds):
        if self._random:
            if self._random.random() < 0.1:
                self._pace = self._random.uniform(1, 1.6)
            seconds *= self._pace * self._random.gauss(1, 0.03)
            if self._random.random() < 0.1:
                seconds *= 3
        self.now += seconds
        return seconds


class MadeUpSide:
    """`luck` has a factor for the latency of each process in turn, and `extra` some data sets' memory."""

    def __init__(self, machine, latency=(0.001,), load=0.03, memory=1e8, luck=(1,), extra=None):
        self.machine, self.latency, self.load, self.memory, self.luck = machine, latency, load, memory, luck
        self.memory_by_data_set = extra or {}
        self.opened = 0

    def open(self):
        self.opened += 1
        self.peak = 0
        self.machine.steps.append(("open", self))
        return Reading(self.machine.spend(self.load), 0)

    def burst(self, data_set, seconds):
        self.machine.steps.append(("burst", self))
        luck = self.luck[self.opened % len(self.luck)]
        self.peak = max(self.peak, self.memory_by_data_set.get(data_set, 0))
        memory = self.memory and self.memory + self.peak
        return Reading(self.machine.spend(self.latency[data_set] * luck), memory)

    def close(self):
        pass


def compare(before=None, after=None, machine=None, limits=SPEED_LIMITS, timeout=300, data_sets=("one",)):
    machine = machine or Machine()
    sides = MadeUpSide(machine, **before or {}), MadeUpSide(machine, **after or {})
    return rounds.compare(*sides, data_sets, limits, timeout, lambda: machine.now)


def changes(comparison):
    return {ratio.measure: ratio.change for ratio in comparison.ratios}


def test_each_measure_has_its_own_change():
    found = compare(after={"latency": (0.0005,), "load": 0.04, "memory": 2e8})
    assert changes(found) == {"latency": "better", "load": "same", "memory": "worse"}
    assert {ratio.rounds for ratio in found.ratios} == {MIN_ROUNDS}


@pytest.mark.parametrize(("factor", "change"), [(1, "same"), (1.3, "worse")])
def test_a_noisy_machine_gives_the_right_answer(factor, change):
    found = Counter()
    for seed in range(20):
        comparison = compare(None, {"latency": (0.001 * factor,)}, Machine(seed), {"latency": 1.2})
        found[comparison.ratio("latency").change] += 1
    assert found == {change: 20}


def test_each_side_goes_first_equally_often():
    machine = Machine()
    compare(machine=machine)
    assert len(set(Counter(machine.steps[::2]).values())) == 2  # one count for loads, and one for bursts
    assert all(first[1] is not second[1] for first, second in zip(*[iter(machine.steps)] * 2, strict=True))


def test_one_unlucky_process_costs_more_rounds_for_that_measure_alone():
    found = compare(after={"luck": (1, 2, *[1] * 40)})
    assert set(changes(found).values()) == {"same"}
    assert [ratio.rounds for ratio in found.ratios] == [12, MIN_ROUNDS, MIN_ROUNDS]


@pytest.mark.parametrize(("load", "count"), [(0.03, rounds.MAX_ROUNDS), (1, rounds.SURE_ROUNDS), (30, 5)])
def test_an_interval_that_keeps_straddling_the_limit_ends_unsettled_in_bounded_time(load, count):
    latency = compare({"load": load}, {"load": load, "luck": (1.1, 1.3)}).ratio("latency")
    assert (latency.change, latency.rounds) == ("unsettled", count)


def test_a_gain_on_one_data_set_does_not_hide_a_loss_on_another():
    found = compare({"latency": (0.1, 0.001)}, {"latency": (0.01, 0.002)}, data_sets=("long", "short"))
    assert (found.ratio("latency").change, found.ratio("latency").data_set) == ("worse", "short")


@pytest.mark.parametrize("slow", range(7))
def test_a_loss_on_any_one_of_many_data_sets_is_found(slow):
    heavy = (slow + 3) % 7
    latency = [0.001] * 7
    latency[slow] = 0.002
    found = compare(
        {"latency": [0.001] * 7}, {"latency": latency, "extra": {heavy: 1e8}}, data_sets="0123456"
    )
    worse = {ratio.measure: ratio.data_set for ratio in found.ratios if ratio.change == "worse"}
    assert worse == {"latency": str(slow), "memory": str(heavy)}


def test_a_slow_model_outlasts_two_unlucky_processes():
    found = compare({"load": 5}, {"load": 5, "luck": (1, 2, 2, *[1] * 40)})
    assert (found.ratio("latency").change, found.ratio("latency").rounds) == ("same", rounds.SURE_ROUNDS)


def test_a_ratio_on_the_limit_is_seldom_called_worse_however_often_it_is_looked_at():
    chances = {0: 1.0}  # of each number of rounds below the limit, while it is unsettled
    called_worse = 0.0
    for count in range(1, rounds.MAX_ROUNDS + 1):
        earlier, chances = chances, {}
        for below in range(count + 1):
            chance = (earlier.get(below, 0) + earlier.get(below - 1, 0)) / 2
            pairs = [Pair(1, 1.1)] * below + [Pair(1, 1.3)] * (count - below)
            change = summarise("latency", pairs, 1.2).change
            if change == "unsettled":
                chances[below] = chance
            elif change == "worse":
                called_worse += chance
    assert 0.005 < called_worse < 0.02


def test_memory_alone_includes_that_of_running():
    assert changes(compare(after={"memory": 2e8}, limits={"memory": 1.2})) == {"memory": "worse"}


def test_memory_that_a_side_cannot_tell_is_not_the_same():
    found = compare(after={"memory": None})
    assert (list(changes(found)), [each.measure for each in found.unmeasured]) == (
        ["latency", "load"],
        ["memory"],
    )
