"""What a report says of several results at once is true of each."""

import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onnx_matrix.cases import Case, Model
from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import CaseSpec, Plan
from onnx_matrix.collector.results import Result, make_run
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Evidence, Golden, Verdict
from onnx_matrix.matrix import Expectation
from onnx_matrix.matrix.patterns import Pattern
from onnx_matrix.reports.answers.run import document
from onnx_matrix.reports.failure_groups import distinct_failures
from onnx_matrix.reports.formats import junit, markdown
from onnx_matrix.reports.formats.html import render as as_html
from onnx_matrix.reports.text import Screen
from support.screens import screen_of

CELLS = [Cell("ort", f"1.{minor}.0") for minor in range(10, 30)]
OLD, NEW = CELLS[0], CELLS[5]


def result(case, cell, status, detail="", log=""):
    return Result(case, cell, Outcome("ok", log=log), Verdict(status, "", detail))


def run_of(*results, **settings):
    names = list(dict.fromkeys(each.case for each in results))
    specs = tuple(CaseSpec(Case(name, Model("", "", 0, (), ()), ()), words=(name,)) for name in names)
    plan = Plan(specs, tuple(dict.fromkeys(each.cell for each in results)), **settings)
    return make_run(plan, list(results), dict.fromkeys(names, Evidence(Golden("expected", ""))), None, None)


def screen(run):
    return screen_of(run, Screen(200))


ENTRIES = {
    "terminal": lambda run: screen(run).split("\n\n"),
    "markdown": lambda run: markdown.render(document(run)).split("**mismatch**")[1:],
    "junit": lambda run: junit.render(document(run)).decode().split("<testsuite "),
    "html": lambda run: re.findall("<li>.*?</li>", html.unescape(as_html(document(run))), re.DOTALL),
}


@pytest.mark.parametrize("report", ENTRIES)
def test_each_cell_is_shown_with_its_own_figures(report):
    run = run_of(result("pool", OLD, "mismatch", "got 6.01"), result("pool", NEW, "mismatch", "got 13.5"))
    for figure, cell, other in (("got 6.01", OLD, NEW), ("got 13.5", NEW, OLD)):
        (entry,) = [entry for entry in ENTRIES[report](run) if figure in entry]
        assert str(cell) in entry and str(other) not in entry


@given(st.data())
def test_a_group_holds_each_of_its_cases_on_each_of_its_cells_with_one_message(data):
    statuses = st.sampled_from(["pass", "mismatch", "error", "unsupported", "unavailable"])
    places = [(case, cell) for case in "abc" for cell in CELLS[:3]]
    run = run_of(*(result(*place, data.draw(statuses), data.draw(st.sampled_from("xy"))) for place in places))
    groups = distinct_failures(run.results)
    assert sum(len(group.results) for group in groups) == sum(r.status != "pass" for r in run.results)
    for group in groups:
        assert len({(r.status, r.verdict.detail) for r in group.results}) == 1
        assert len(group.results) == len(group.cases) * len({r.cell for r in group.results})


def test_one_error_from_two_source_lines_is_told_once():
    errors = [result("a", cell, "error", f"/src/pad.cc:{line} Boom") for cell, line in ((OLD, 7), (NEW, 9))]
    assert screen(run_of(*errors)).count("Boom") == 1


def test_each_expectation_keeps_its_own_reason():
    reasons = {OLD: "ticket 1", NEW: "ticket 2"}
    expect = [Expectation(("a",), Pattern(c, (c.version,)), "error", why) for c, why in reasons.items()]
    text = screen(run_of(*(result("a", cell, "error", "Boom") for cell in reasons), expect=tuple(expect)))
    assert all(f"a on {cell}\n  Expected: {why}" in text for cell, why in reasons.items())


def test_a_log_that_is_not_that_of_all_says_whose_it_is():
    crashes = [result("a", cell, "crash", "Died.", f"in {cell.version}") for cell in (OLD, NEW)]
    assert f"The log of {NEW}:\n  | in {NEW.version}" in screen(run_of(*crashes))
    assert f"<summary>The log of {NEW}<" in markdown.render(document(run_of(*crashes)))


def test_a_cell_that_missed_only_some_cases_names_them():
    run = run_of(result("a", OLD, "pass"), result("b", OLD, "unavailable", "It fell back."))
    assert f"not run: b on {OLD}" in screen(run)


def test_refusals_in_bulk_say_whose_message_is_shown():
    run = run_of(*(result(f"c{n}", OLD, "unsupported", f"No Op{n}.") for n in range(1001)))
    (failure,) = document(run).sections[-1].blocks[0].most_urgent(10)
    assert failure.detail == f"For example, c0 on {OLD}: No Op0." and failure.detail in screen(run)


def test_many_figures_of_one_case_do_not_crowd_out_another():
    varied = [result("a", cell, "mismatch", f"got {cell.version}") for cell in CELLS]
    text = screen(run_of(*varied, result("b", OLD, "crash", "Died.")))
    assert "Died." in text and "And 6 more" in text
