"""A waiver accepts what it names, and nothing else."""

from dataclasses import replace

import pytest

from onnx_matrix.matrix.waivers import Waiver
from onnx_matrix.qualification.candidates import Proposal
from support.qualifications import decision, qualified
from support.verdicts import Sets, f32, ran

RIGHT = {"y": f32(1, 2), "z": f32(3, 4)}
WRONG_Y = RIGHT | {"y": f32(1, 9)}
WRONG_BOTH = WRONG_Y | {"z": f32(9, 4)}
WHOLE = Waiver("ticket 1", case=("case",))
OF_Y = replace(WHOLE, output=("y",))


def candidate(before, after, **settings):
    return qualified(RIGHT, before, after, **settings)[0].candidates[0]


def test_a_waived_regression_is_a_go_that_shows_it():
    found = candidate(RIGHT, WRONG_Y, waive=[replace(WHOLE, until="2031-01-01")])
    assert (found.decision, found.counts, found.changes) == ("go", {"waived": 1}, ())
    (waived,) = found.waived
    assert (waived.case, waived.cell, waived.change) == ("case", "ort@2.0", "regressed")
    assert (waived.why, waived.until) == ("ticket 1", "2031-01-01")


@pytest.mark.parametrize(
    ("failure", "expected"),
    [("error", "go"), ("unsupported", "go"), ("crash", "no-go"), ("timeout", "no-go")],
)
def test_a_crash_or_a_hang_is_waived_only_by_name(failure, expected):
    assert candidate(RIGHT, failure, waive=[WHOLE]).decision == expected
    assert candidate(RIGHT, failure, waive=[replace(WHOLE, status=(failure,))]).decision == "go"
    assert candidate(RIGHT, WRONG_Y, waive=[replace(WHOLE, status=(failure,))]).decision == "no-go"


def test_a_waiver_that_meets_a_crash_says_what_it_lacks():
    (unused,) = qualified(RIGHT, RIGHT, "crash", waive=[WHOLE])[0].unused_waivers
    assert "does not accept the status crash" in unused.detail


def test_a_crash_in_a_repeat_is_not_waived_with_the_mismatch():
    assert candidate(RIGHT, WRONG_Y, repeats=["crash"], waive=[WHOLE]).decision != "go"
    of_crash = replace(WHOLE, status=("crash",))
    assert candidate(RIGHT, WRONG_Y, repeats=["crash"], waive=[of_crash]).decision != "go"
    assert candidate(RIGHT, RIGHT, repeats=["crash"], waive=[of_crash]).decision == "go"


@pytest.mark.parametrize("origin", ["expected", "checked", "single"])
def test_a_waiver_of_one_output_leaves_the_other_and_an_error(origin):
    assert candidate(RIGHT, WRONG_Y, waive=[OF_Y], origin=origin).decision == "go"
    assert candidate(RIGHT, "error", waive=[OF_Y], origin=origin).decision == "no-go"
    found = candidate(RIGHT, WRONG_BOTH, waive=[OF_Y], origin=origin)
    assert found.decision == "no-go"
    assert "z: " in found.changes[0].detail and "y: " in found.waived[0].detail
    assert found.waivers_needed == (Proposal("case", "ort@2.0", output=("z",)),)


def test_a_waived_output_hides_no_fault_in_a_repeat_or_beside_an_old_one():
    assert candidate(RIGHT, WRONG_Y, repeats=[WRONG_BOTH], waive=[OF_Y]).decision != "go"
    assert candidate(WRONG_Y, WRONG_BOTH, waive=[OF_Y]).decision == "no-go"


def test_a_waiver_of_an_output_that_did_not_change_is_unused():
    found, _ = qualified(RIGHT, RIGHT, WRONG_Y, waive=[replace(WHOLE, output=("z",))])
    assert (found.exit_code, found.candidates[0].waived, len(found.unused_waivers)) == (1, (), 1)


def test_outputs_are_waived_by_a_pattern_or_by_several_waivers():
    assert candidate(RIGHT, WRONG_BOTH, waive=[replace(WHOLE, output=("?",))]).decision == "go"
    assert candidate(RIGHT, WRONG_BOTH, waive=[OF_Y, replace(WHOLE, output=("z",))]).decision == "go"


def test_waivers_alone_make_no_go_where_neither_side_gives_outputs():
    assert decision(RIGHT, "unsupported", "error", waive=[WHOLE]) == "incomplete"
    assert decision(RIGHT, "error", "error", waive=[WHOLE]) == "incomplete"


@pytest.mark.parametrize(("data_sets", "has_steps"), [(1, False), (2, False), (2, True)])
def test_a_waiver_of_a_crash_hides_no_wrong_outputs_before_it(data_sets, has_steps):
    golden = Sets([RIGHT] * data_sets)

    def after_a_crash(first, *status):
        crashed = replace(ran(first), state="crash")
        return decision(golden, golden, crashed, has_steps=has_steps, waive=[replace(WHOLE, status=status)])

    assert after_a_crash(RIGHT, "crash") == "go"
    assert after_a_crash(WRONG_Y, "crash") == "no-go"
    assert after_a_crash(WRONG_Y, "crash", "mismatch") == "go"
