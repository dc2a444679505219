import pytest

from onnx_matrix.execution.speed.ratios import (
    MIN_ROUNDS,
    Pair,
    median_interval,
    middle_pair,
    summarise,
    typical,
)


def summary(ratios, before=1.0, measure="latency"):
    return summarise(measure, [Pair(before, before * ratio) for ratio in ratios], 1.2)


@pytest.mark.parametrize(("count", "lowest"), [(8, 1), (11, 1), (12, 2), (20, 4), (30, 8), (40, 12)])
def test_the_interval_has_the_ranks_of_the_sign_tests_table(count, lowest):
    assert median_interval(range(count, 0, -1)) == (lowest, count + 1 - lowest)


@pytest.mark.parametrize(
    ("ratios", "change"),
    [
        ([1.25, 1.4] * 4, "worse"),
        ([1.15, 1.4] * 4, "unsettled"),
        ([1.0] * 7 + [3.0], "unsettled"),
        ([1.0] * 11 + [3.0], "same"),
        ([1.19] * 8, "same"),
        ([0.5, 0.9] * 4, "same"),
        ([0.5, 0.8] * 4, "better"),
    ],
)
def test_the_whole_interval_decides(ratios, change):
    assert summary(ratios).change == change


@pytest.mark.parametrize("ratio", [0.1, 1.0, 10.0])
def test_too_few_rounds_settle_nothing(ratio):
    assert summary([ratio] * (MIN_ROUNDS - 1)).change == "unsettled"


@pytest.mark.parametrize(("measure", "small"), [("latency", 2e-6), ("load", 0.003), ("memory", 7e6)])
def test_a_slight_difference_decides_nothing_and_a_large_one_from_a_small_start_does(measure, small):
    for ratio in (0.5, 2.0):
        slight = summary([ratio] * 8, small, measure)
        assert (slight.change, slight.is_slight, slight.ratio) == ("same", True, ratio)
    assert summary([10.0] * 8, small, measure).change == "worse"


def test_a_side_that_needs_no_memory_still_has_a_ratio():
    assert summarise("memory", [Pair(0, 0)] * 8, 1.2).ratio == 1
    assert summarise("memory", [Pair(0, 50e6)] * 8, 1.2).change == "worse"


def test_a_burst_counts_as_neither_its_cold_start_nor_one_lucky_run():
    assert typical([9, 7, 5, 5, 1, 5, 6, 5]) == 5


def test_the_middle_of_two_pairs_favours_neither_side():
    middle = middle_pair([Pair(1, 4), Pair(4, 1)])
    assert middle.after == pytest.approx(middle.before)
