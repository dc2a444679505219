"""What becomes of one case, from the outcomes of the baseline and the candidate."""

from dataclasses import replace

import numpy as np
import pytest

from onnx_matrix import arrays
from onnx_matrix.cases import Case, DataSet, Model, Port
from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import judge_case
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Evidence, Golden, Witness
from onnx_matrix.judging.verdict import Unwitnessed
from onnx_matrix.matrix import GoldenChoice
from onnx_matrix.qualification.baseline import compare_results
from onnx_matrix.qualification.changes import classify
from onnx_matrix.storage import Blobs

OLD, NEW = Cell("ort", "1.0"), Cell("ort", "2.0")
RIGHT, CLOSE, NOISY, WRONG, WORSE = 1.0, 1.00001, 1.002, 1.5, 9.0
FAILURES = ("error", "crash", "timeout", "unsupported")


@pytest.fixture
def change(tmp_path):
    """A side is a failure's name, a factor on the right values, or a list of those, one for each data set.

    A tuple of factors has one for each output. `repeats` are the candidate's further runs.
    """
    blobs = Blobs(tmp_path)

    def values(factors):
        factors = factors if isinstance(factors, tuple) else (factors,)
        return {
            f"y{n}": arrays.store(np.float32([1, 2, 3]) * np.float32(f), blobs) for n, f in enumerate(factors)
        }

    def outcome(side):
        steps = side if isinstance(side, list) else [side]
        state = steps[-1] if isinstance(steps[-1], str) else "ok"
        return Outcome(state, tuple(values(step) for step in steps if not isinstance(step, str)))

    def run(before, after, origin="expected", right=RIGHT, rival=None, random=False, repeats=(), itself=None):
        want = outcome(right).outputs
        ports = tuple(Port(name, dtype="float32", shape=(3,), random=random) for name in want[0])
        sets = tuple(DataSet(f"set{n}", {}, w if origin == "expected" else None) for n, w in enumerate(want))
        choice = GoldenChoice("cell", itself) if origin == "cell" else GoldenChoice()
        spec = CaseSpec(Case("case", Model("", "", 0, (), ports), sets), golden=choice)
        witness = None if origin in ("missing", "bad-inputs") else Witness("golden", want)
        golden = Golden(origin, "", witness, rival and Witness("rival", outcome(rival).outputs), itself)
        if origin == "partial":
            golden = replace(golden, unwitnessed=Unwitnessed("ort", ("own.Gap",)))
        evidence = Evidence(golden, tuple(dict.fromkeys(each, 0.002) for each in want))
        runs = {OLD: [outcome(before)], NEW: [outcome(side) for side in (after, *repeats)]}
        results = judge_case(spec, evidence, runs, blobs)
        kind, _ = classify(compare_results(spec, evidence, *results, blobs))
        return kind

    return run


@pytest.mark.parametrize("origin", ["expected", "checked"])
@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        (RIGHT, RIGHT, "identical"),
        (RIGHT, CLOSE, "within-tolerance"),
        (RIGHT, WRONG, "regressed"),
        (RIGHT, NOISY, "unsettled"),
        (NOISY, NOISY, "identical"),
        (NOISY, WRONG, "regressed"),
        (WRONG, RIGHT, "fixed"),
        (WRONG, NOISY, "unsettled"),
        (WRONG, WRONG, "still-failing"),
        (WORSE, WRONG, "still-failing"),
        (WRONG, WORSE, "regressed"),
        *((value, failure, "regressed") for value in (RIGHT, WRONG, NOISY) for failure in FAILURES),
        *((failure, RIGHT, "fixed") for failure in FAILURES),
        *((failure, failure, "still-failing") for failure in FAILURES),
        *(("error", after, "regressed") for after in (WRONG, "crash", "timeout")),
        ("error", "unsupported", "still-failing"),
        *(("crash", after, "regressed") for after in (WRONG, "timeout")),
        *(("crash", after, "still-failing") for after in ("error", "unsupported")),
        *(("timeout", after, "unsettled") for after in (WRONG, "error", "crash", "unsupported")),
        *(("unsupported", after, "regressed") for after in ("crash", "timeout")),
        *(("unsupported", after, "unsettled") for after in (WRONG, "error")),
        *(("unavailable", after, "unsettled") for after in (RIGHT, WRONG, "crash", "unavailable")),
        (RIGHT, "unavailable", "unsettled"),
    ],
)
def test_with_a_golden_that_can_be_trusted(change, origin, before, after, kind):
    assert change(before, after, origin) == kind


@pytest.mark.parametrize("origin", ["missing", "single", "partial"])
@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        (WRONG, WRONG, "identical"),
        (WRONG, WRONG * CLOSE, "within-tolerance"),
        (WRONG, WRONG * NOISY, "unsettled"),
        (RIGHT, WRONG, "regressed"),
        (WRONG, RIGHT, "regressed"),
        (WRONG, "crash", "regressed"),
        ("error", WRONG, "unsettled"),
    ],
)
def test_with_no_checked_golden_the_baseline_is_right(change, origin, before, after, kind):
    assert change(before, after, origin) == kind


def test_a_disputed_golden_tells_no_fix(change):
    assert change(WRONG, RIGHT, "disputed", rival=WRONG) == "regressed"
    assert change(WRONG, WRONG, "disputed", rival=WRONG) == "identical"
    assert change(WORSE, RIGHT, "disputed", rival=WRONG) == "unsettled"


def test_a_candidate_cannot_vouch_for_itself(change):
    assert change(WRONG, RIGHT, "cell", itself=NEW) == "regressed"
    assert change("crash", RIGHT, "cell", itself=NEW) == "unsettled"
    assert change(WRONG, RIGHT, "checked", itself=NEW) == "fixed"


def test_inputs_that_the_golden_refuses_do_not_hide_a_regression(change):
    assert change(RIGHT, "error", "bad-inputs") == "regressed"
    assert change("error", "error", "bad-inputs") == "unsettled"


def test_an_old_fault_does_not_hide_one_in_another_output(change):
    assert change((WRONG, RIGHT), (WRONG, WRONG), right=(RIGHT, RIGHT)) == "regressed"
    assert change((WRONG, RIGHT), (RIGHT, WRONG), right=(RIGHT, RIGHT)) == "regressed"
    assert change((WRONG, WRONG), (WRONG, RIGHT), right=(RIGHT, RIGHT)) == "still-failing"
    many = (WRONG,) * 30
    assert change((*many, RIGHT), (*many, WRONG), right=(RIGHT,) * 31) == "regressed"


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        ([WRONG, RIGHT], [WRONG, WRONG], "regressed"),
        ([RIGHT, "error"], ["error"], "regressed"),
        ([RIGHT, "error"], [WRONG, "error"], "regressed"),
        ([RIGHT, "error"], [WRONG, RIGHT], "regressed"),
        ([RIGHT, "error"], [RIGHT, WRONG], "regressed"),
        ([RIGHT, "error"], [RIGHT, RIGHT], "fixed"),
    ],
)
def test_an_old_fault_does_not_hide_one_in_another_data_set(change, before, after, kind):
    assert change(before, after, right=[RIGHT, RIGHT]) == kind


def test_a_candidate_that_fails_sometimes_is_unsettled(change):
    assert change(RIGHT, RIGHT, repeats=["crash"]) == "unsettled"


def test_random_outputs_are_not_compared_even_when_they_are_equal(change):
    assert change(RIGHT, RIGHT, random=True) == "not-compared"
    assert change(RIGHT, "crash", random=True) == "regressed"
