from dataclasses import replace

import pytest

from support.qualifications import qualified
from support.verdicts import Sets, f32, ran, ran_twice

pytestmark = pytest.mark.usefixtures("empty_cache")

Y = f32(1, 2, 3, 4)


def session(word):
    """Return the outcome of a session whose two runs are as the word says."""
    right = {"y": Y, "z": Y}
    wrong_y = {"y": Y + 1, "z": Y}
    sessions = {
        "right": ran_twice(right, right),
        "second-wrong": ran_twice(right, wrong_y),
        "second-crashes": replace(ran(right), state="crash"),
        "y-wrong": ran_twice(wrong_y, wrong_y),
        "y-wrong-then-z": ran_twice(wrong_y, {"y": Y + 1, "z": Y + 1}),
    }
    return sessions[word]


@pytest.mark.parametrize("origin", ["expected", "single"])
@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ("right", "second-wrong", "regressed"),
        ("right", "second-crashes", "regressed"),
        ("y-wrong", "y-wrong-then-z", "regressed"),
        ("second-wrong", "second-crashes", "regressed"),
        ("second-wrong", "right", "fixed"),
        ("second-crashes", "right", "fixed"),
        ("second-crashes", "second-crashes", "still-failing"),
    ],
)
def test_second_runs_are_compared_apart_from_first_ones(before, after, change, origin):
    qualification, _ = qualified({"y": Y, "z": Y}, session(before), session(after), origin=origin)
    assert qualification.candidates[0].counts == {change: 1}


@pytest.mark.parametrize(("last", "further"), [(Y, Y + 1), (Y + 1, Y)])
@pytest.mark.parametrize("data_sets", [1, 2])
def test_the_worse_of_two_runs_on_the_last_inputs_is_judged(data_sets, last, further):
    golden = Sets([Y] * data_sets)
    two_runs = ran_twice(Y, last) if data_sets == 1 else ran(Sets([Y, last]))
    qualification, run = qualified(golden, golden, replace(two_runs, further_run=ran(further).outputs[0]))
    assert [result.status for result in run.results] == ["pass", "mismatch"]
    assert qualification.candidates[0].counts == {"regressed": 1}
    for detail in (run.results[1].verdict.detail, qualification.candidates[0].changes[0].detail):
        assert ("later run" in detail) == (last is Y)


def by_position(first, later):
    """Return a side that gives `first` in a session's first run, and `later` in the others."""
    return lambda request: ran(Sets([first] + [later] * (len(request.case.data_sets) - 1)))


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        (by_position(Y, Y + 1), by_position(Y, Y), "fixed"),
        (by_position(Y, Y), by_position(Y, Y + 1), "regressed"),
        (by_position(Y, Y + 1), by_position(Y, Y + 2), "regressed"),
        (by_position(Y + 2, Y + 1), by_position(Y, Y), "regressed"),
    ],
)
def test_under_a_lone_golden_the_baselines_first_runs_decide(before, after, change):
    qualification, _ = qualified(Sets([Y, Y]), before, after, origin="single")
    assert qualification.candidates[0].counts == {change: 1}


def test_a_fault_of_both_second_runs_is_no_regression():
    qualification, _ = qualified({"y": Y, "z": Y}, session("second-wrong"), session("second-wrong"))
    assert qualification.candidates[0].counts == {"still-failing": 1}
