"""Every report of a run names the outputs that a pass does not cover."""

import json

import pytest

from onnx_matrix.reports.answers.run import document
from onnx_matrix.reports.formats import as_json, html, junit, markdown
from onnx_matrix.reports.text import Screen
from support.qualifications import qualified
from support.screens import screen_of
from support.verdicts import f32

pytestmark = pytest.mark.usefixtures("empty_cache")

BOTH = {"y": f32(1, 2), "waveform": f32(3, 4)}
NAMED = "case: Not compared by value: waveform (random)."


@pytest.fixture
def run():
    varied = BOTH | {"y": f32(1, 2.000001)}
    return qualified(BOTH, BOTH, BOTH, repeats=[varied], random=["waveform"])[1]


def test_the_terminal_names_it_once(run):
    text = screen_of(run, Screen(200))
    assert NAMED in text
    assert text.count("waveform") == 1
    assert "Varies within tolerance" in text


def test_each_report_file_opens_with_it(run):
    answer = document(run)
    assert NAMED in markdown.render(answer).partition("###")[0]
    assert NAMED in html.render(answer).partition("</header>")[0]
    decision, _, tests = junit.render(answer).decode().partition("</testsuite>")
    assert NAMED in decision
    assert "waveform (random)" in tests


def test_json_has_it_for_each_result(run):
    results = json.loads(as_json.encode(as_json.of_run(run)))["results"]
    assert [result["not_compared"] for result in results] == [[{"output": "waveform", "why": "random"}]] * 2
