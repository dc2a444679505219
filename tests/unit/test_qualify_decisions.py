"""The platforms of a move, and the decision on it. A script stands in for the runtimes."""

from dataclasses import replace

import numpy as np
import pytest

from onnx_matrix import arrays, storage
from onnx_matrix.cases import Case, DataSet, Model, Port
from onnx_matrix.cell import Build
from onnx_matrix.collector import CaseSpec, Plan
from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.progress import Progress
from onnx_matrix.collector.runs import run_plan
from onnx_matrix.errors import UsageError
from onnx_matrix.execution import Outcome
from onnx_matrix.matrix import Catalogue, Matrix, syntax
from onnx_matrix.packages.pypi import Release
from onnx_matrix.qualification import Qualification
from onnx_matrix.qualification.decision import decide
from onnx_matrix.qualification.upgrades import plan_upgrades
from onnx_matrix.reports.answers import qualification
from onnx_matrix.reports.text import Screen

CPU, GPU = ("1.18.1", "1.19.0", "1.19.2", "1.20.1"), ("1.18.1", "1.19.0", "1.20.1", "1.20.2")
CATALOGUE = Catalogue(
    lambda cell, refresh: [Release(version, ()) for version in (GPU if cell.cuda else CPU)],
    {"mine": Build("mine", python="python")},
)
NO_GPU = Outcome("unavailable", reason="no-gpu", detail="No GPU.")
NO_WHEEL = Outcome("unavailable", reason="no-wheel", detail="No wheel.")
CRASH, UNSUPPORTED = Outcome("crash"), Outcome("unsupported")


def matrix(*required, optional=()):
    return Matrix(
        cells=tuple(map(syntax.parse, (*optional, *required))), optional=tuple(map(syntax.parse, optional))
    )


def cell_pairs(of, from_, to):
    (upgrade,) = plan_upgrades(of, from_, [to], CATALOGUE)
    return [
        (str(cell_pair.before), str(cell_pair.after), cell_pair.optional) for cell_pair in upgrade.cell_pairs
    ]


def test_each_distinct_platform_of_the_runtime_is_a_leg():
    shipped = matrix(
        "ort@1.14/opt=disable", "ort@1.15/opt=disable", "tvm/arm64", optional=["ort/cuda", "ort/opt=disable"]
    )
    assert cell_pairs(shipped, "ort@1.18", "ort@1.20") == [
        ("ort@1.18.1/opt=disable", "ort@1.20.1/opt=disable", False),
        ("ort@1.18.1/cuda", "ort@1.20.1/cuda", True),
    ]
    assert cell_pairs(matrix("tvm/arm64"), "ort@1.18", "ort@mine") == [("ort@1.18.1", "ort@mine", False)]


def test_named_parts_win_on_their_own_side_and_equal_legs_merge():
    shipped = matrix("ort/opt=all", "ort/opt=disable", "ort")
    assert cell_pairs(shipped, "ort@1.18/opt=basic", "ort@1.20/opt=basic") == [
        ("ort@1.18.1/opt=basic", "ort@1.20.1/opt=basic", False)
    ]
    assert cell_pairs(shipped, "ort@1.18/opt=disable", "ort@1.18") == [
        ("ort@1.18.1/opt=disable", "ort@1.18.1/opt=all", False)
    ]
    assert cell_pairs(matrix("ort/arm64/cpu=cortex-a72"), "ort@1.18", "ort@1.18/x86_64") == [
        ("ort@1.18.1/arm64/cpu=cortex-a72", "ort@1.18.1/x86_64", False)
    ]


def test_another_runtime_takes_only_the_common_options():
    assert cell_pairs(matrix("ort/opt=disable/threads=4"), "ort@1.18", "trt@1.20.1") == [
        ("ort@1.18.1/opt=disable/threads=4", "tensorrt@1.20.1/cuda/threads=4", False)
    ]
    (upgrade,) = plan_upgrades(matrix("ort/cuda"), "ort@1.18", ["openvino@1.20.1"], CATALOGUE)
    assert list(map(str, upgrade.cell_pairs[0].cells)) == ["ort@1.18.1/cuda"]


def test_candidates_are_in_order_and_leave_out_the_baseline():
    upgrades = plan_upgrades(matrix(), "ort@1.19.0", ["ort@mine", "ort@1.20", "ort@1.18..latest"], CATALOGUE)
    assert [upgrade.candidate.version for upgrade in upgrades] == ["1.18.1", "1.19.2", "1.20.1", "mine"]


@pytest.mark.parametrize(
    ("from_", "to", "words"),
    [
        ("ort@1.18..1.20", ["ort"], "one is needed"),
        ("ort@1.20", ["ort@latest/opt=all"], "is the baseline"),
        ("ort@1.18", ["ort@1.99"], "no release 1.99"),
        ("ort@1.18", [], "No candidate"),
    ],
)
def test_a_move_that_makes_no_sense_is_refused(from_, to, words):
    with pytest.raises(UsageError, match=words):
        plan_upgrades(matrix(), from_, to, CATALOGUE)


@pytest.fixture
def qualified(empty_cache, tmp_path):
    """`script` gives a request's failure, or None where the outputs are right."""
    right = {"y": arrays.store(np.int32([1, 2]), storage.cached_blobs())}
    model = Model("", "", 0, (), (Port("y", dtype="int32"),))
    specs = tuple(CaseSpec(Case(name, model, (DataSet("", {}, right),))) for name in "ab")

    def run(script, of=None, to="ort@1.20"):
        class Scripted:
            def run_many(self, requests, on_done=None):
                return [script(request) or Outcome("ok", (right,)) for request in requests]

        upgrades = plan_upgrades(of or matrix(), "ort@1.18", [to], CATALOGUE)
        cells = dict.fromkeys(
            cell for upgrade in upgrades for cell_pair in upgrade.cell_pairs for cell in cell_pair.cells
        )
        checker = Checker(Scripted(), CATALOGUE, Progress(), 1)
        done = run_plan(Plan(specs, tuple(cells)), checker, tmp_path / "results")
        found = decide(upgrades, done, checker)
        storage.save(tmp_path / "saved.json", found)
        assert storage.load(tmp_path / "saved.json", Qualification) == found
        assert qualification.render(found, done, Screen()).endswith(qualification.conclusion(found))
        return found

    return run


def decisions(found):
    return [candidate.decision for candidate in found.candidates]


def test_the_newest_go_is_named(qualified):
    found = qualified(lambda r: CRASH if r.cell.version == "1.20.1" else None, to="ort@1.19..latest")
    assert (decisions(found), found.exit_code) == (["go", "go", "no-go"], 0)
    assert qualification.conclusion(found).startswith("The newest that qualifies is ort@1.19.2.")


@pytest.mark.parametrize(
    "script",
    [
        lambda r: CRASH if r.cell.version == "1.20.1" and not r.fresh else None,
        lambda r: CRASH if r.cell.version == "1.20.1" or r.fresh else None,
    ],
    ids=["the candidate passes", "the baseline fails"],
)
def test_a_regression_that_a_fresh_run_does_not_confirm_is_unsettled(qualified, script):
    found = qualified(script)
    assert (decisions(found), found.exit_code) == (["incomplete"], 3)
    assert found.candidates[0].counts == {"unsettled": 2}


def test_optional_excuses_absent_hardware_and_nothing_else(qualified):
    optional = matrix("ort", optional=["ort/cuda"])
    found = qualified(lambda r: NO_GPU if r.cell.cuda else None, optional)
    assert (decisions(found), found.candidates[0].changes) == (["go"], ())
    assert qualification.conclusion(found).endswith("Not covered: ort@1.20.1/cuda (no-gpu).")
    assert decisions(qualified(lambda r: NO_WHEEL if r.cell.cuda else None, optional)) == ["incomplete"]
    assert decisions(qualified(lambda r: NO_GPU if r.cell.cuda else None, matrix("ort", "ort/cuda"))) == [
        "incomplete"
    ]
    broken = qualified(lambda r: CRASH if r.cell.cuda and r.cell.version == "1.20.1" else None, optional)
    assert decisions(broken) == ["no-go"]


def test_a_release_that_one_platform_lacks_is_not_covered_there(qualified):
    optional = matrix("ort", optional=["ort/cuda"])
    found = qualified(lambda r: None, optional, to="ort@1.19..1.20")
    assert decisions(found) == ["go", "incomplete", "go"]
    (gap,) = found.candidates[1].not_covered
    assert (gap.cell, gap.detail) == ("ort@1.19.2/cuda", "onnxruntime-gpu has no release 1.19.2.")
    assert decisions(qualified(lambda r: NO_GPU if r.cell.cuda else None, optional, "ort@1.19.2")) == ["go"]


def test_a_regression_outweighs_a_gap(qualified):
    def script(request):
        return NO_GPU if request.cell.cuda else CRASH if request.cell.version == "1.20.1" else None

    assert qualified(script, matrix("ort", "ort/cuda")).exit_code == 1


@pytest.mark.parametrize(
    ("script", "of"),
    [
        (lambda r: UNSUPPORTED, None),
        (lambda r: CRASH, None),
        (lambda r: UNSUPPORTED if r.cell.arch else None, matrix("ort/arm64", "ort/opt=disable")),
        (lambda r: NO_GPU, matrix(optional=["ort/cuda"])),
        (lambda r: NO_WHEEL if r.cell.version == "1.18.1" else None, None),
        (lambda r: NO_WHEEL if r.cell.version == "1.18.1" else CRASH, None),
        (lambda r: replace(NO_WHEEL, reason="fell-back") if r.case.name == "a" else None, None),
    ],
)
def test_a_go_never_rests_on_nothing(qualified, script, of):
    found = qualified(script, of)
    assert (decisions(found), found.newest, found.exit_code) == (["incomplete"], None, 3)
    assert "Not covered" in qualification.conclusion(found)


def test_a_case_that_neither_side_runs_does_not_block(qualified):
    found = qualified(lambda r: UNSUPPORTED if r.case.name == "a" else None)
    assert (decisions(found), found.candidates[0].counts) == (["go"], {"still-failing": 1, "identical": 1})
    assert qualification.conclusion(found).endswith("Not covered: 1 case on ort@1.20.1 (neither-runs).")
