"""Runs made from statuses alone, and what the terminal shows of a run."""

from onnx_matrix.cases import Case, Model
from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import CaseSpec, Plan
from onnx_matrix.collector.results import Result, make_run
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Evidence, Golden, Verdict
from onnx_matrix.reports.answers.run import document
from onnx_matrix.reports.formats import terminal
from onnx_matrix.reports.text import Screen
from support.releases import ORT

FORTY = [Cell("ort", version) for version in ORT[2:]]


def run_of_statuses(names, cells, status, reason="", **settings):
    """`status` gives the status of a case's number and a cell."""
    specs = tuple(CaseSpec(Case(name, Model("", "", 0, (), ()), ()), words=(name,)) for name in names)
    results = [
        Result(name, cell, Outcome("ok"), Verdict(word, *(() if word == "pass" else (reason, "It differs."))))
        for number, name in enumerate(names)
        for cell in cells
        if (word := status(number, cell))
    ]
    evidence = dict.fromkeys(names, Evidence(Golden("expected", "")))
    return make_run(Plan(specs, tuple(cells), **settings), results, evidence, None, None)


def screen_of(run, screen=None):
    return terminal.render(document(run).summary, screen or Screen())
