"""When a bisection may say that there is no fault."""

from dataclasses import replace

import pytest

from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis.bisection import bisect
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.judging import Evidence
from onnx_matrix.reports import diagnoses
from onnx_matrix.reports.answers import bisection
from onnx_matrix.reports.text import Screen
from support.qualifications import MadeUpLab, outcome, subject_in
from support.verdicts import f32

pytestmark = pytest.mark.usefixtures("empty_cache")

Y = f32(1, 2)


def bisected(golden, *sides, itself=None, **settings):
    outcomes = {Cell("ort", f"1.{minor}"): [outcome(side)] for minor, side in enumerate(sides)}
    checker = MadeUpLab(outcomes)
    spec = subject_in(checker, golden, **settings)
    checker.evidence["case"] = Evidence(replace(checker.evidence["case"].golden, itself=itself))
    return bisect(Prober(checker, spec), list(outcomes))


def test_probes_that_compare_nothing_cannot_tell():
    assert bisected(Y[:0], Y[:0], Y[:0], origin="checked", generated=True).exit_code == 3
    assert bisected(Y, Y, Y, ignore=True).exit_code == 3


def test_a_crash_has_edges_even_where_no_value_is_compared():
    (window,) = bisected(Y[:0], Y[:0], "crash", Y[:0], origin="checked", generated=True).windows
    assert (window.last_good, window.first_bad, window.first_fixed) == ("1.0", "1.1", "1.2")


def test_the_golden_alone_clears_nothing():
    golden = Cell("ort", "1.1")
    assert bisected(Y, "unsupported", Y, itself=golden).exit_code == 3
    assert bisected(Y, Y, Y, itself=golden).exit_code == 0


def test_only_releases_too_old_for_the_model_are_passed_over():
    assert bisected(Y, "unsupported", Y, Y).exit_code == 0
    found = bisected(Y, Y, "unsupported", Y)
    assert (found.exit_code, found.notes) == (3, ("1.1 refuses the model, though 1.0 runs it.",))


def test_what_was_not_compared_is_named():
    both = {"y": Y, "waveform": Y}
    found = bisected(both, "unsupported", both, random=["waveform"])
    assert found.exit_code == 0
    for text in (bisection.render(found, Screen()), diagnoses._of_bisection(found).decision.lines):
        assert "Not judged (unsupported): 1.0." in text
        assert "Not compared by value: waveform (random)." in text


def test_figures_that_are_not_those_of_a_whole_window_name_their_release():
    assert "mismatch: In 1.2: y" in bisection.render(bisected(Y, Y, f32(1, 7), f32(1, 9)), Screen())
    assert "mismatch: y" in bisection.render(bisected(Y, Y, f32(1, 9), f32(1, 9)), Screen())
