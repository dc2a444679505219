"""Under strict, whatever was not compared blocks, unless the user ignored or waived it."""

from dataclasses import replace

import pytest

from onnx_matrix.matrix.waivers import Waiver
from onnx_matrix.qualification.gaps import Terms, gaps_on_platform
from onnx_matrix.qualification.rulings import waive_absent
from onnx_matrix.qualification.upgrades import CellPair
from onnx_matrix.tolerance import Rule
from support.qualifications import NEW, OLD, decision, waiver_list
from support.verdicts import f32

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
