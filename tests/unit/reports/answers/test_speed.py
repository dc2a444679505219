from dataclasses import replace
from xml.etree import ElementTree

import pytest

from onnx_matrix.execution.speed.phrases import figure
from onnx_matrix.reports.answers import qualification, speed
from onnx_matrix.reports.document import Plots
from onnx_matrix.reports.formats import junit, markdown
from support.qualifications import screen
from support.releases import read_matrix
from support.timings import comparison, timed

MIXED = comparison(latency=3, load=(1.4, 1.6))


@pytest.mark.parametrize(
    ("measure", "amount", "words"),
    [
        ("latency", 41e-6, "41 us"),
        ("load", 0.0031, "3.1 ms"),
        ("load", 75, "75 s"),
        ("memory", 5e5, "0.5 MB"),
    ],
)
def test_a_figure_has_a_unit_that_suits_it(measure, amount, words):
    assert figure(measure, amount) == words


def test_the_screen_and_markdown_have_a_row_for_each_measure():
    found, run = timed(MIXED)
    lines = [" ".join(line.split()) for line in screen(found, run).splitlines()]
    assert "case latency 2.0 ms 6.0 ms 3.00x 3.00 to 3.00 1.2x WORSE" in lines
    assert lines[-1] == "No candidate qualifies. Worse: latency of case. Unsettled: case."
    page = markdown.render(qualification.document(found, run))
    assert "| load | 500 ms | 750 ms | 1.50x | 1.40 to 1.60 | 1.5x | unsettled |" in page


def test_the_data_set_that_shows_a_loss_is_named():
    measured = replace(MIXED, ratios=(replace(MIXED.ratio("latency"), data_set="batch-7"),))
    assert "The latency of case is that in batch-7." in screen(*timed(measured))
    assert "to 6.0 ms in batch-7" in markdown.render(qualification.document(*timed(measured)))


def test_junit_has_a_test_for_each_measure():
    root = ElementTree.fromstring(junit.render(qualification.document(*timed(MIXED))))
    tests = {test.get("name"): test[0].tag for test in root.find("testsuite[@name='ort@2.0 speed']")}
    assert tests == {"case: latency": "failure", "case: load": "skipped", "case: memory": "system-out"}


def test_the_printed_waiver_accepts_the_loss_and_is_shown(tmp_path):
    measured = comparison(latency=3, memory=2)
    printed = screen(*timed(measured)).partition("reason:\n")[2].partition("\n\n")[0]
    found, run = timed(measured, waive=read_matrix(tmp_path, printed).policy.waivers)
    assert found.exit_code == 0
    assert "waived: memory of case on ort@2.0 (your reason)" in screen(found, run)
    assert b"<failure" not in junit.render(qualification.document(found, run))


def test_several_candidates_are_plotted_and_a_loss_names_its_explanation(empty_cache):
    found, run = timed(MIXED)
    assert "--speed --measure latency" in screen(found, run)
    assert not isinstance(speed.section(found).blocks[0], Plots)
    (first,) = found.candidates
    second = replace(first, speed=tuple(replace(row, cell="ort@9.0/threads=2") for row in first.speed))
    latency, _, _ = speed.section(replace(found, candidates=(first, second))).blocks[0].plots
    assert [round(point.ratio) for point in latency.points] == [1, 3, 3]
    assert latency.points[-1].label == "9.0/threads=2"
