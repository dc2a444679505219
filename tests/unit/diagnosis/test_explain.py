"""What `explain` says when runs are missing, doubtful or not what the user thought."""

from dataclasses import replace

import numpy as np
import pytest

from onnx_matrix import arrays, storage
from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis.bisection import bisect
from onnx_matrix.diagnosis.explain import explain
from onnx_matrix.diagnosis.failure import Failure
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Golden, Witness
from support.scripted import ruled_checker, scripted_checker

CELL = Cell("ort", "1.20.1")
NAMES = Outcome("ok", answer={"others": ["Guilty", "Innocent"]})


def explain_cell(checker, spec, cell, **settings):
    (first,) = checker.check([spec], [cell])
    return explain(checker, spec, first, **settings)


def one_guilty_optimizer(request):
    if request.kind == "optimizers":
        return NAMES
    cured = request.cell.option("opt") == "disable" or "Guilty" in (request.cell.option("disable") or "")
    return "ok" if cured else "crash"


def optimizer_step(checker, spec, folder, cell=CELL):
    return explain_cell(checker, spec, cell, steps=["optimizer"], folder=folder)


@pytest.mark.parametrize(
    "is_missed",
    [
        lambda request: request.kind == "optimizers",
        lambda request: request.cell.option("disable") == "Guilty",
    ],
)
def test_a_run_that_did_not_take_place_blames_and_clears_no_optimizer(spec, tmp_path, is_missed):
    checker = ruled_checker(
        lambda request: "unavailable" if is_missed(request) else one_guilty_optimizer(request)
    )
    found = optimizer_step(checker, spec, tmp_path).optimisation
    assert found.optimizers == ()
    assert found.summary.endswith("No optimizer could be named: It is unavailable.")


@pytest.mark.parametrize(("by_default", "title"), [("ok", "Switch off Guilty"), ("error", "Use opt=disable")])
def test_a_line_that_sets_no_level_must_pass_at_the_default_one(spec, tmp_path, by_default, title):
    checker = ruled_checker(
        lambda request: one_guilty_optimizer(request) if request.cell.option("opt") else by_default
    )
    found = optimizer_step(checker, spec, tmp_path, CELL.with_options(opt="basic"))
    assert [workaround.title for workaround in found.workarounds] == [title]


def test_another_failure_with_optimisation_off_is_called_another(spec, tmp_path):
    checker = ruled_checker(lambda request: "error" if request.cell.option("opt") else "crash")
    assert "in another way (error)" in optimizer_step(checker, spec, tmp_path).optimisation.summary


def test_a_dispute_does_not_stop_the_search_for_a_plain_fault(spec, tmp_path):
    checker, right = ruled_checker(one_guilty_optimizer), spec.case.data_sets[0].expected
    other = {name: arrays.store(np.zeros(1, np.float32), checker.blobs) for name in right}
    checker.evidence.set_golden(
        spec, Golden("disputed", "", Witness("one", (right,)), Witness("other", (other,)))
    )
    found = optimizer_step(checker, spec, tmp_path)
    assert (found.optimisation.optimizers, found.workarounds) == (("Guilty",), ())


def test_a_cell_that_is_its_own_golden_is_not_a_pass(spec, tmp_path):
    checker = ruled_checker(lambda request: "ok")
    checker.read_goldens([spec])
    checker.evidence.set_golden(spec, replace(checker.evidence_for(spec).golden, itself=CELL))
    found = explain_cell(checker, spec, CELL, folder=tmp_path)
    assert (found.status, found.exit_code) == ("inconclusive", 3)


def test_a_cell_that_goes_away_is_not_flaky(spec, tmp_path):
    checker = ruled_checker(lambda request: "unavailable" if request.fresh else "crash")
    for found in (
        explain_cell(checker, spec, CELL, folder=tmp_path),
        bisect(Prober(checker, spec, Failure()), [CELL]),
    ):
        assert (bool(found.flaky), found.exit_code) == (False, 1)
        assert "could not be run again" in found.notes[0]


def test_explain_does_not_search_a_flaky_fault(spec, tmp_path):
    checker = scripted_checker(a="ok crash")
    found = explain_cell(checker, spec, Cell("ort", "a"), folder=tmp_path)
    assert (found.flaky, found.status, found.exit_code, found.bisection) == (True, "crash", 3, None)


def test_taking_a_side_in_a_dispute_leaves_the_cases_golden_alone(spec, tmp_path):
    right = spec.case.data_sets[0].expected
    other = {name: arrays.store(np.zeros(1, np.float32), storage.cached_blobs()) for name in right}
    disputed = Golden("disputed", "", Witness("one", (right,)), Witness("other", (other,)))
    goldens_meanwhile = []

    def rule(request):
        goldens_meanwhile.append(checker.evidence_for(spec).golden)
        return Outcome("ok", (other,)) if request.cell.option("opt") else "ok"

    checker = ruled_checker(rule)
    checker.evidence.set_golden(spec, disputed)
    explanation = optimizer_step(checker, spec, tmp_path)
    assert "takes other as right" in explanation.notes[0]
    assert explanation.workarounds  # a lower level passes, as it can only against one side
    assert all(golden == disputed for golden in goldens_meanwhile)
