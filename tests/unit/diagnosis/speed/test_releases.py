"""The windows of `bisect --speed`, from made-up timings."""

import pytest

from onnx_matrix import storage
from onnx_matrix.diagnosis.findings import Bisection
from onnx_matrix.execution.speed import Comparison, Unmeasured
from support.slow_releases import CELLS, between, bisected
from support.timings import WRONG, comparison

pytestmark = pytest.mark.usefixtures("empty_cache")
SLOW = comparison(latency=5)
UNSETTLED = comparison(latency=(1.1, 1.3))
CRASHED = Comparison(unmeasured=(Unmeasured("latency", "It crashed.", "crash"),))
FEW = CELLS[:4]


def edges(found):
    return [(w.measure, w.last_good, w.first_bad, w.last_bad, w.first_fixed) for w in found.windows]


def test_a_window_inside_the_range_is_found_without_timing_every_release(tmp_path):
    found, measured = bisected(dict.fromkeys(between("1.22.2", "1.24.0"), SLOW))
    assert (edges(found), found.exit_code) == ([("latency", "1.22.1", "1.22.2", "1.24.0", "1.24.1")], 1)
    assert [round(ratio.ratio) for ratio in found.windows[0].ratios.values()] == [1, 5, 5, 1]
    assert len(set(measured)) == len(measured) <= 12 and {before for before, _ in measured} == {"1.20.0"}
    assert all(release.ran for release in found.releases if release.answer == "good")
    storage.save(tmp_path / "found.json", found)
    assert storage.load(tmp_path / "found.json", Bisection) == found


def test_each_measure_has_its_own_edges():
    timings = dict.fromkeys(between("1.21.0", "1.27.2"), comparison(load=3))
    timings |= dict.fromkeys(between("1.23.2", "1.25.1"), comparison(load=3, memory=2))
    found, _ = bisected(timings)
    assert edges(found) == [
        ("load", "1.20.2", "1.21.0", "1.27.2", None),
        ("memory", "1.23.1", "1.23.2", "1.25.1", "1.25.2"),
    ]
    assert found.next_command.endswith("--on ort@1.27.2 --good 1.20.0 --speed --measure load")


def test_only_timing_every_release_clears_a_range():
    found, measured = bisected({}, cells=FEW)
    assert (found.exit_code, len(measured)) == (0, 3)
    assert edges(bisected({"1.20.2": SLOW}, cells=FEW)[0]) == [
        ("latency", "1.20.1", "1.20.2", "1.20.2", "1.21.0")
    ]


@pytest.mark.parametrize(
    ("timing", "values"),
    [
        (UNSETTLED, {}),
        (CRASHED, {}),
        (comparison(latency=0.2), {"1.20.2": WRONG}),
        (SLOW, {"1.20.2": "crash"}),
    ],
)
def test_a_release_in_doubt_is_neither_a_pass_nor_an_edge(timing, values):
    assert bisected({"1.20.2": timing}, values, FEW)[0].exit_code == 3
    (window,) = bisected({"1.20.2": timing, "1.21.0": SLOW}, values, FEW)[0].windows
    assert (window.last_good, window.skipped) == ("1.20.1", ("1.20.2",))


def test_a_measure_that_cannot_be_taken_clears_nothing():
    no_memory = comparison([Unmeasured("memory", "It is not told.")])
    assert bisected(dict.fromkeys(between("1.20.1", "1.21.0"), no_memory), cells=FEW)[0].exit_code == 3


def test_the_baseline_is_the_oldest_that_is_right_or_else_the_good_one():
    assert bisected({}, {"1.20.0": "unsupported", "1.20.1": WRONG}, FEW)[0].baseline == "1.20.2"
    found, measured = bisected({"1.20.0": SLOW}, cells=FEW, good="1.21.0", bad="1.20.0")
    assert edges(found) == [("latency", None, "1.20.0", "1.20.0", "1.20.1")]
    assert {before for before, _ in measured} == {"1.21.0"}


def test_without_two_sides_nothing_is_timed_and_nothing_passes():
    for found, measured in (bisected({}, {"1.20.0": WRONG}, FEW, good="1.20.0"), bisected({}, cells=FEW[:1])):
        assert (found.exit_code, measured) == (3, [])
