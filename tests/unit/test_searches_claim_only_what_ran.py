"""What `bisect` and `explain` say when runs are missing, doubtful or not what the user thought."""

from dataclasses import replace

import numpy as np
import pytest

from onnx_matrix import arrays, storage
from onnx_matrix.api.bisect import _one_series
from onnx_matrix.cell import Cell
from onnx_matrix.collector import CaseSpec
from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.progress import Progress
from onnx_matrix.diagnosis.bisection import bisect
from onnx_matrix.diagnosis.explain import explain
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.reduction import _wording
from onnx_matrix.errors import UsageError
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Evidence, Golden, Witness
from onnx_matrix.matrix import syntax
from support import CASES, read_case

CELL = Cell("ort", "1.20.1")
NAMES = Outcome("ok", answer={"others": ["Guilty", "Innocent"]})


class Ruled:
    """A runner whose rule gives each request a state, or a whole outcome."""

    def __init__(self, rule):
        self.rule = rule

    def run_many(self, requests, on_done=None):
        return [self._outcome(request) for request in requests]

    def _outcome(self, request):
        ruled = self.rule(request)
        if isinstance(ruled, Outcome):
            return ruled
        return Outcome(
            ruled, (request.case.data_sets[0].expected,) * (ruled == "ok"), detail=f"It is {ruled}."
        )


@pytest.fixture
def spec(empty_cache):
    storage.cache_folder("blobs")
    return CaseSpec(read_case(CASES / "pad-avgpool"))


def lab_of(rule):
    return Checker(Ruled(rule), None, Progress(), timeout=1)


def one_guilty_optimizer(request):
    if request.ask:
        return NAMES
    cured = request.cell.option("opt") == "disable" or "Guilty" in (request.cell.option("disable") or "")
    return "ok" if cured else "crash"


def optimizer_step(checker, spec, folder, cell=CELL):
    return explain(checker, spec, cell, steps=["optimizer"], folder=folder)


@pytest.mark.parametrize(
    "is_missed", [lambda request: request.ask, lambda request: request.cell.option("disable") == "Guilty"]
)
def test_a_run_that_did_not_take_place_blames_and_clears_no_optimizer(spec, tmp_path, is_missed):
    checker = lab_of(lambda request: "unavailable" if is_missed(request) else one_guilty_optimizer(request))
    found = optimizer_step(checker, spec, tmp_path).optimisation
    assert found.optimizers == ()
    assert found.summary.endswith("No optimizer could be named: It is unavailable.")


@pytest.mark.parametrize(("by_default", "title"), [("ok", "Switch off Guilty"), ("error", "Use opt=disable")])
def test_a_line_that_sets_no_level_must_pass_at_the_default_one(spec, tmp_path, by_default, title):
    checker = lab_of(
        lambda request: one_guilty_optimizer(request) if request.cell.option("opt") else by_default
    )
    found = optimizer_step(checker, spec, tmp_path, CELL.with_options(opt="basic"))
    assert [workaround.title for workaround in found.workarounds] == [title]


def test_another_failure_with_optimisation_off_is_called_another(spec, tmp_path):
    checker = lab_of(lambda request: "error" if request.cell.option("opt") else "crash")
    assert "in another way (error)" in optimizer_step(checker, spec, tmp_path).optimisation.summary


def test_a_dispute_does_not_stop_the_search_for_a_plain_fault(spec, tmp_path):
    checker, right = lab_of(one_guilty_optimizer), spec.case.data_sets[0].expected
    other = {name: arrays.store(np.zeros(1, np.float32), checker.blobs) for name in right}
    checker.evidence[spec.case.name] = Evidence(
        Golden("disputed", "", Witness("one", (right,)), Witness("other", (other,)))
    )
    found = optimizer_step(checker, spec, tmp_path)
    assert (found.optimisation.optimizers, found.workarounds) == (("Guilty",), ())


def test_a_cell_that_is_its_own_golden_is_not_a_pass(spec, tmp_path):
    checker = lab_of(lambda request: "ok")
    checker.read_goldens([spec])
    checker.evidence[spec.case.name] = Evidence(replace(checker.evidence_for(spec).golden, itself=CELL))
    found = explain(checker, spec, CELL, folder=tmp_path)
    assert (found.status, found.exit_code) == ("inconclusive", 3)


def test_a_cell_that_goes_away_is_not_flaky(spec, tmp_path):
    checker = lab_of(lambda request: "unavailable" if request.fresh else "crash")
    for found in (explain(checker, spec, CELL, folder=tmp_path), bisect(Prober(checker, spec), [CELL])):
        assert (bool(found.flaky), found.exit_code) == (False, 1)
        assert "could not be run again" in found.notes[0]


def test_a_bad_release_that_cannot_be_judged_is_not_exit_0(spec):
    cells = [Cell("ort", "unsupported"), Cell("ort", "ok")]
    prober = Prober(lab_of(lambda request: request.cell.version), spec)
    assert bisect(prober, cells, good=cells[1], bad=cells[0]).exit_code == 3


def test_good_alone_is_checked(spec):
    cells = [Cell("ort", "crash"), Cell("ort", "ok")]
    found = bisect(Prober(lab_of(lambda request: request.cell.version), spec), cells, good=cells[0])
    assert found.notes == ("crash was given as good, and its status is crash.",)


def test_an_end_that_is_a_cell_says_where_to_search():
    plain, arm, tvm = map(syntax.parse, ("ort@1.14.1", "ort@1.15.0/arm64", "tvm@0.26.0"))
    assert _one_series((), [plain, arm], None) == [arm]
    assert _one_series((), [tvm], None) == [tvm]
    assert _one_series((arm,), [plain], None) == [arm]
    for end in (arm, tvm):
        with pytest.raises(UsageError, match="one runtime on one platform"):
            _one_series((plain,), [end], None)


def test_hangs_are_alike_whatever_the_limit():
    whole, part = (Outcome("timeout", detail=f"No answer in {limit} s.") for limit in ("300", "3.25"))
    assert _wording(whole) == _wording(part) != _wording(Outcome("crash"))
