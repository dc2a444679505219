from dataclasses import replace

import pytest

from onnx_matrix import storage
from onnx_matrix.cases import Case, DataSet, Model, Port
from onnx_matrix.judging import Difference, Evidence, Golden, Witness, regions
from onnx_matrix.judging.judge import Judge
from onnx_matrix.judging.verdict import Region, RegionCheck
from onnx_matrix.tolerance import Rule, Tolerance
from support.verdicts import f32, ran, stored

pytestmark = pytest.mark.usefixtures("empty_cache")
WANT = {"y": f32(1, 2), "z": f32(1, 2)}
FLIPPED = WANT | {"y": f32(1, 2.5)}
RIGHT = Region("y", ("y",))
WRONG = Region("q", ("y",), Difference("values", "is off"), is_certain=True, nodes=("Conv 'c'",))


def verdict(*checked, got=FLIPPED, checked_on=None, noise=10, rule=None, **facts):
    """`y` is quantised, and `z` is not."""
    ports = (Port("y", dtype="float32", quantised=True), Port("z", dtype="float32"))
    case = Case("case", Model("", "", 0, (), ports), (DataSet("set", {}),))
    golden = Golden("checked", "", Witness("the witness", stored(WANT)))
    check = replace(RegionCheck(checked, (0,), unchanged=True), **facts)
    evidence = Evidence(golden, ({"y": noise},), {regions.key(golden, ran(checked_on or got)): check})
    return Judge(case, evidence, Tolerance(rule or Rule()), storage.cached_blobs()).verdict(ran(got))


@pytest.mark.parametrize("noise", [0, 10])
def test_right_regions_are_a_pass_that_counts_them(noise):
    result = verdict(Region("q", ("y",)), RIGHT, noise=noise)
    assert (result.status, result.regions, result.identical) == ("pass", 2, False)


@pytest.mark.parametrize("facts", [{"unchanged": False}, {"golden_fails": True}, {"data_sets": (1,)}])
def test_regions_of_another_run_give_no_pass(facts):
    assert verdict(RIGHT, **facts).status == "inconclusive"


def test_a_check_holds_only_for_the_outputs_that_it_was_made_for():
    assert verdict(RIGHT, checked_on=WANT | {"y": f32(1, 2.25)}).status == "inconclusive"


@pytest.mark.parametrize(
    "settings",
    [
        {"rule": Rule(atol=0.1)},
        {"got": FLIPPED | {"z": f32(1, 3)}},
        {"got": WANT | {"y": f32(1, float("nan"))}},
    ],
)
def test_regions_excuse_no_stated_limit_float_output_or_nan(settings):
    assert verdict(RIGHT, **settings).status == "mismatch"


def test_a_wrong_region_is_a_mismatch_within_any_noise():
    result = verdict(WRONG, RIGHT)
    assert (result.status, result.reason, result.wrong_regions) == ("mismatch", "values", (WRONG,))
    assert result.detail.startswith("Wrong in 1 of 2 regions. Conv 'c': is off.")


def test_a_doubtful_region_is_named_and_decides_nothing():
    for result in (verdict(replace(WRONG, is_certain=False), RIGHT), verdict(WRONG, RIGHT, unchanged=False)):
        assert result.status == "inconclusive" and "Conv 'c'" in result.detail


def test_an_edited_node_is_wrong_however_the_cell_runs_it():
    result = verdict(replace(WRONG, edited=("Add 'a'",)), RIGHT, unchanged=False)
    assert result.status == "mismatch" and "Add 'a': is off." in result.detail


def test_a_region_counts_only_for_the_outputs_that_depend_on_it():
    assert verdict(replace(WRONG, outputs=("z",)), RIGHT).status == "pass"


def test_regions_that_only_support_the_noise_clear_nothing_beyond_it():
    assert verdict(RIGHT, noise=10, only_within_noise=True).status == "pass"
    assert verdict(RIGHT, noise=0, only_within_noise=True).status == "mismatch"
