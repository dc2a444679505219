"""A bisection claims only what its runs show."""

from dataclasses import replace

import pytest

from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import Plan
from onnx_matrix.collector.results import Run
from onnx_matrix.diagnosis import workarounds
from onnx_matrix.diagnosis.bisection import bisect
from onnx_matrix.diagnosis.failure import Failure
from onnx_matrix.diagnosis.findings import Explanation
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.execution import Outcome
from onnx_matrix.reports.answers import bisection
from onnx_matrix.reports.formats import terminal
from onnx_matrix.reports.text import Screen
from support.qualifications import MadeUpChecker, outcome, spec_in
from support.scripted import ruled_checker, scripted_checker
from support.verdicts import f32

pytestmark = pytest.mark.usefixtures("empty_cache")

Y = f32(1, 2)
EMPTY_RUN = Run(Plan((), ()), (), (), {}, None)


def on_screen(result):
    return terminal.render(bisection.summary(result), Screen())


def bisected(golden, *sides, itself=None, **settings):
    outcomes = {Cell("ort", f"1.{minor}"): [outcome(side)] for minor, side in enumerate(sides)}
    checker = MadeUpChecker(outcomes)
    spec = spec_in(checker, golden, **settings)
    checker.evidence.set_golden(spec, replace(checker.evidence_for(spec).golden, itself=itself))
    return bisect(Prober(checker, spec, Failure()), list(outcomes))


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


@pytest.mark.parametrize(("origin", "count"), [("single", 1), ("checked", 0)])
def test_passes_on_the_runtime_alone_are_noted_once(origin, count):
    found = bisected(Y, Y, Y, origin=origin, source=Cell("ort", "9.0"))
    assert on_screen(found).count("Rests on ONNX Runtime alone") == count


def test_only_releases_too_old_for_the_model_are_passed_over():
    assert bisected(Y, "unsupported", Y, Y).exit_code == 0
    found = bisected(Y, Y, "unsupported", Y)
    assert (found.exit_code, found.notes) == (3, ("1.1 refuses the model, though 1.0 runs it.",))


def test_a_range_that_mostly_could_not_be_judged_is_not_exit_0():
    assert bisected(Y, "unsupported", "unsupported", Y, Y).exit_code == 0
    found = bisected(Y, "unsupported", "unsupported", "unsupported", Y, Y)
    assert found.exit_code == 3
    assert "Only 2 of 5 releases could be judged." in on_screen(found)


def test_what_was_not_compared_is_named():
    both = {"y": Y, "waveform": Y}
    found = bisected(both, "unsupported", both, random=["waveform"])
    assert found.exit_code == 0
    for text in (on_screen(found), bisection.document(found, EMPTY_RUN).decision.lines):
        assert "Not judged (unsupported): 1.0." in text
        assert "Not compared by value: waveform (random)." in "".join(text)


def test_figures_that_are_not_those_of_a_whole_window_name_their_release():
    assert "mismatch: In 1.2: y" in on_screen(bisected(Y, Y, f32(1, 7), f32(1, 9)))
    assert "mismatch: y" in on_screen(bisected(Y, Y, f32(1, 9), f32(1, 9)))


def sweep(spec, **states):
    checker = scripted_checker(**states)
    return bisect(Prober(checker, spec, Failure()), [Cell("ort", version) for version in states])


def test_an_edge_that_a_fresh_run_does_not_confirm_is_flaky(spec):
    found = sweep(spec, a="ok", b="crash ok", c="ok")
    assert (found.flaky, found.exit_code) == (("b",), 3)
    assert "FLAKY" in on_screen(found)


def test_a_change_in_the_kind_of_failure_stays_in_one_window(spec):
    found = sweep(spec, a="ok", b="error", c="crash", d="ok")
    assert [[(s.first, s.status) for s in window.stretches] for window in found.windows] == [
        [("b", "error"), ("c", "crash")]
    ]
    assert "the kind of failure changes" in on_screen(found)


def test_a_bad_release_that_cannot_be_judged_is_not_exit_0(spec):
    cells = [Cell("ort", "unsupported"), Cell("ort", "ok")]
    prober = Prober(ruled_checker(lambda request: request.cell.version), spec, Failure())
    assert bisect(prober, cells, good=cells[1], bad=cells[0]).exit_code == 3


def test_good_alone_is_checked(spec):
    cells = [Cell("ort", "crash"), Cell("ort", "ok")]
    found = bisect(
        Prober(ruled_checker(lambda request: request.cell.version), spec, Failure()), cells, good=cells[0]
    )
    assert found.notes == ("crash was given as good, and its status is crash.",)


def around(spec, states, start):
    """Search from one release of a history. Returns the prober, the failing cell and the bisection."""
    cells = [Cell("ort", f"1.{minor}.0") for minor in range(len(states))]
    prober = Prober(ruled_checker(lambda request: states[cells.index(request.cell)]), spec, Failure())
    return prober, cells[start], bisect(prober, cells, bad=cells[start])


def test_the_end_of_an_earlier_window_is_no_upgrade(spec):
    prober, cell, found = around(spec, ["error"] * 5 + ["ok"] + ["crash"] * 6, 11)
    assert [(each.first_bad, each.last_bad) for each in found.windows] == [
        ("1.0.0", "1.4.0"),
        ("1.6.0", "1.11.0"),
    ]
    offers = workarounds.proven(prober, cell, Explanation("", str(cell), "crash", "", bisection=found))
    assert [offer.title for offer in offers] == ["Go back to 1.5.0"]


def test_another_message_is_another_kind_of_failure(spec):
    older, newer = (Outcome("error", detail=text) for text in ("No such axis.", "The buffer is too small."))
    *_, found = around(spec, [older] * 5 + ["ok"] + [newer] * 6, 11)
    assert found.windows[-1].last_good == "1.5.0"


def test_a_release_that_was_not_run_is_not_called_unjudged(spec):
    *_, found = around(spec, ["unsupported"] * 10 + ["crash"] * 2, 11)
    (window,) = found.windows
    ran = {release.version for release in found.releases if release.ran}
    assert set(window.skipped) <= ran and window.not_run and ran.isdisjoint(window.not_run)
    assert f"Not run: {len(window.not_run)} releases" in bisection.in_brief(found)
    assert f"{len(window.skipped)} could not be judged, {len(window.not_run)} not run" in on_screen(found)
