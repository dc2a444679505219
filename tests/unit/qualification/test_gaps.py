"""Under strict, whatever was not compared blocks, unless the user ignored or waived it."""

from dataclasses import replace

import pytest

from onnx_matrix.matrix.waivers import Waiver
from onnx_matrix.qualification.gaps import Terms, gaps_on_platform
from onnx_matrix.qualification.rulings import waive_absent
from onnx_matrix.qualification.upgrades import CellPair
from onnx_matrix.tolerance import Rule
from support.qualifications import NEW, OLD, decision, qualified, waiver_list
from support.verdicts import Sets, f32, ran

OUTPUTS = {"y": f32(1, 2), "z": f32(3, 4)}
OTHER_DRAWS = OUTPUTS | {"z": f32(5, 7)}
WAIVER = Waiver("ticket 1", case=("case",))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "go"),
        ({"strict": True}, "incomplete"),
        ({"strict": True, "outputs": {"z": Rule(ignore=True)}}, "go"),
        ({"strict": True, "waive": [WAIVER]}, "go"),
        ({"strict": True, "waive": [replace(WAIVER, output=("z",))]}, "go"),
        ({"strict": True, "waive": [replace(WAIVER, output=("y",))]}, "incomplete"),
        ({"strict": True, "waive": [replace(WAIVER, until="2020-01-01")]}, "incomplete"),
    ],
)
def test_an_output_that_was_not_compared(settings, expected):
    assert decision(OUTPUTS, OUTPUTS, OTHER_DRAWS, random=["z"], **settings) == expected


def test_waiving_one_outputs_regression_leaves_another_uncompared():
    after = OTHER_DRAWS | {"y": f32(1, 9)}
    settings = {"random": ["z"], "waive": [replace(WAIVER, output=("y",))]}
    assert decision(OUTPUTS, OUTPUTS, after, **settings) == "go"
    assert decision(OUTPUTS, OUTPUTS, after, strict=True, **settings) == "incomplete"


@pytest.mark.parametrize(("case", "blocking"), [("*", False), ("a", True)])
def test_a_platform_without_the_release_is_waived_only_with_every_case(case, blocking):
    cuda = replace(NEW, cuda=True)
    pair = CellPair(replace(OLD, cuda=True), cuda, absent=((cuda, "There is no such release."),))
    waivers = waiver_list(Waiver("ticket 1", (case,), ("ort/cuda",)), cases=["a", "b"], cells=[cuda])
    terms = Terms(strict=True, waived=waive_absent(pair, ["a", "b"], waivers))
    (gap,) = gaps_on_platform(pair, [], ["a", "b"], {}, terms)
    assert (gap.blocking, gap.waived) == (blocking, not blocking)


IGNORING_Z = {"z": Rule(ignore=True)}


def blocking_gaps(golden, both_sides, **settings):
    (candidate,) = qualified(golden, both_sides, both_sides, outputs=IGNORING_Z, **settings)[0].candidates
    return [gap for gap in candidate.not_covered if gap.blocking and gap.cases]


@pytest.mark.parametrize(
    ("settings", "blocks"), [({}, False), ({"strict": True}, True), ({"generated": True}, True)]
)
def test_an_ignored_output_hides_no_step_without_values(settings, blocks):
    steps = Sets([OUTPUTS, OUTPUTS | {"y": f32("nan", "nan")}])
    assert bool(blocking_gaps(steps, steps, has_steps=True, **settings)) == blocks


def test_an_ignored_output_hides_no_second_run_that_crashes_on_both_sides():
    assert blocking_gaps(OUTPUTS, replace(ran(OUTPUTS), state="crash"), strict=True)


def test_steps_that_neither_side_came_to_are_not_compared():
    wrong_then_raises = replace(ran(OUTPUTS | {"y": f32(1, 9)}), state="error")
    (gap,) = blocking_gaps(Sets([OUTPUTS] * 3), wrong_then_raises, has_steps=True, strict=True)
    assert "y (not run from set1 on)" in gap.detail
