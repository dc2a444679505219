"""Every report of a qualification names what was not compared."""

import pytest

from onnx_matrix.reports import as_json, diagnoses, html, junit, markdown, qualification
from onnx_matrix.reports.outline import Outline
from onnx_matrix.reports.text import Screen
from onnx_matrix.tolerance import Rule
from support.judging import f32
from support.qualifying import qualified

pytestmark = pytest.mark.usefixtures("empty_cache")

Y = f32(1, 2)
ALL_CHECKED = "Every case was checked"


@pytest.mark.parametrize(
    ("waveform", "terms", "why"),
    [
        (Y, {"random": ["waveform"]}, "random"),
        (Y, {"outputs": {"waveform": Rule(ignore=True)}}, "ignored"),
        (Y[:0], {"origin": "checked", "generated": True}, "empty on generated inputs"),
    ],
)
@pytest.mark.parametrize(("before", "after"), [(Y, Y), (-Y, -Y), ("error", Y)])
def test_an_output_that_was_left_out_is_named(tmp_path, waveform, terms, why, before, after):
    sides = [y if isinstance(y, str) else {"y": y, "waveform": waveform} for y in (Y, before, after)]
    found, run = qualified(*sides, folder=tmp_path, **terms)
    outline = Outline(run, diagnoses.read(run, tmp_path))
    assert found.exit_code == 0
    assert "waveform of case on ort@2.0" in qualification.conclusion(found)
    for text in (
        qualification.render(found, run, Screen(200)),
        as_json.encode(qualification.as_json(found)).decode(),
        markdown.render(outline),
        junit.render(outline).decode(),
        html.render(outline).partition("</header>")[0],
    ):
        assert f"waveform ({why})" in text
        assert ALL_CHECKED not in text


def test_an_unsettled_case_is_not_called_checked():
    found, _ = qualified(Y, Y, Y * 1.002, noise=0.002)
    assert qualification.conclusion(found) == "No candidate could be qualified. Unsettled: case."
    assert ALL_CHECKED in qualification.conclusion(qualified(Y, Y, Y)[0])
