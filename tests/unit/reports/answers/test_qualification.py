"""Every report of a qualification names what was not compared."""

from dataclasses import replace

import pytest

from onnx_matrix.reports.answers import qualification
from onnx_matrix.reports.formats import as_json, html, junit, markdown, terminal
from onnx_matrix.reports.text import Screen
from onnx_matrix.tolerance import Rule
from support.qualifications import NEW, qualified
from support.verdicts import f32

pytestmark = pytest.mark.usefixtures("empty_cache")

Y = f32(1, 2)
ALL_CHECKED = "Every case was checked"


@pytest.mark.parametrize(
    ("waveform", "settings", "why"),
    [
        (Y, {"random": ["waveform"]}, "random"),
        (Y, {"outputs": {"waveform": Rule(ignore=True)}}, "ignored"),
        (Y[:0], {"origin": "checked", "generated": True}, "empty on generated inputs"),
    ],
)
@pytest.mark.parametrize(("before", "after"), [(Y, Y), (-Y, -Y), ("error", Y)])
def test_an_output_that_was_left_out_is_named(waveform, settings, why, before, after):
    sides = [y if isinstance(y, str) else {"y": y, "waveform": waveform} for y in (Y, before, after)]
    result, run = qualified(*sides, **settings)
    answer = qualification.document(result, run)
    assert result.exit_code == 0
    assert "waveform of case on ort@2.0" in qualification.conclusion(result)
    for text in (
        terminal.render(answer.summary, Screen(200)),
        as_json.encode(qualification.as_json(result)).decode(),
        markdown.render(answer),
        junit.render(answer).decode(),
        html.render(answer).partition("</header>")[0],
    ):
        assert f"waveform ({why})" in text
        assert ALL_CHECKED not in text


@pytest.mark.parametrize("origin", ["single", "checked"])
def test_a_go_on_the_runtime_alone_says_so(origin):
    result, run = qualified(Y, Y, Y, origin=origin, source=NEW.at("9.0"))
    answer = qualification.document(result, run)
    assert result.exit_code == 0
    for text in (terminal.render(answer.summary, Screen(200)), markdown.render(answer), html.render(answer)):
        assert ("Rests on ONNX Runtime alone" in text) == (origin == "single")


def test_an_unsettled_case_is_not_called_checked():
    result, _ = qualified(Y, Y, Y * 1.002, noise=0.002)
    assert qualification.conclusion(result) == "No candidate could be qualified. Unsettled: case."
    assert ALL_CHECKED in qualification.conclusion(qualified(Y, Y, Y)[0])


def test_candidates_that_regress_differently_keep_their_own_figures():
    result, run = qualified(Y, Y, f32(1, 7))
    (first,) = result.candidates
    change = replace(first.changes[0], cell="ort@3.0", detail=first.changes[0].detail.replace("7.0", "9.0"))
    result = replace(result, candidates=(first, replace(first, cell=change.cell, changes=(change,))))
    run = replace(run, plan=replace(run.plan, cells=(*run.plan.cells, NEW.at("3.0"))))
    blocks = terminal.render(qualification.document(result, run).summary, Screen(200)).split("\n\n")
    banner = qualification.document(result, run).decision.lines
    rows = markdown.render(qualification.document(result, run)).partition("###")[2].splitlines()
    for entries in (blocks, banner, rows):
        (entry,) = [entry for entry in entries if "got 9.0" in entry]
        assert "ort@3.0" in entry and "ort@2.0" not in entry
