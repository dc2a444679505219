from dataclasses import replace

import pytest

from onnx_matrix.cell import Build, Cell
from onnx_matrix.matrix.waivers import Waiver
from support.qualifications import NEW, waiver_list

WAIVER = Waiver("ticket 1", case=("case",))


@pytest.mark.parametrize(("until", "holds"), [("2030-06-15", True), ("2030-06-14", False), (None, True)])
def test_a_waiver_holds_through_its_last_day(until, holds):
    waivers = waiver_list(replace(WAIVER, until=until))
    assert bool(waivers.in_force("case", NEW)) == holds
    assert waivers.unused()[0].expired != holds


@pytest.mark.parametrize(
    ("cells", "holds"),
    [
        ("ort", True),
        ("ort@2.0", True),
        ("ort@1.0..9.0", True),
        ("ort@1.0", False),
        ("ort@9.0", False),
        ("ort@1.0..lates", False),
        ("ort@nightly", False),
        ("ort@2.0/cuda", False),
        ("openvino", False),
    ],
)
def test_cells_are_patterns_that_may_name_what_does_not_exist(cells, holds):
    assert bool(waiver_list(replace(WAIVER, cells=(cells,))).in_force("case", NEW)) == holds


def test_a_waiver_for_a_range_of_releases_is_not_for_a_build():
    build = Cell("ort", "mine", build=Build("mine", wheel="a.whl"))
    assert not waiver_list(replace(WAIVER, cells=("ort@1.0..",)), cells=[build]).in_force("case", build)


def test_the_exact_name_of_a_case_that_was_left_out_matches_no_other():
    waiver = replace(WAIVER, case=("c*",))
    assert waiver_list(waiver).in_force("case", NEW)
    waivers = waiver_list(waiver, listed=("case", "c*"))
    assert not waivers.in_force("case", NEW)
    assert "no case" in waivers.unused()[0].detail


def test_a_cell_that_cannot_be_had_is_waived_only_by_its_platform_or_that_status():
    cuda = replace(NEW, cuda=True)
    by_release = replace(WAIVER, cells=("ort@2.0",))
    by_platform = replace(WAIVER, cells=("ort/cuda",))
    by_status = replace(WAIVER, status=("unavailable",))
    all_three = [by_release, by_platform, by_status]
    waivers = waiver_list(*all_three, cells=[cuda])
    assert [waivers.accepts(each, cuda, ["unavailable"]) for each in all_three] == [False, True, True]
