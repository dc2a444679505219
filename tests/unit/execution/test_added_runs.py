from dataclasses import replace

import pytest

from onnx_matrix.cases import Case, DataSet, Model, Port
from onnx_matrix.cell import Cell
from onnx_matrix.execution import Outcome, Request, added_runs

THREADED = Cell("ort", "1.0").with_options(threads="0")
A, B, C = {"a": None}, {"b": None}, {"c": None}


def request(data_sets, cell=THREADED, random=False):
    model = Model("", "", 0, (), (Port("y", random=random),))
    return Request(cell, Case("case", model, (DataSet("set", {}),) * data_sets), twice=True)


def test_only_a_judged_session_on_threads_with_no_draws_makes_further_runs():
    assert added_runs.further_seconds(request(1)) > 0
    for other in (request(1, Cell("ort", "1.0")), request(1, random=True), replace(request(1), twice=False)):
        assert added_runs.further_seconds(other) == 0


@pytest.mark.parametrize(
    ("data_sets", "given", "parts"),
    [
        (1, (A, B), ((A,), B, None)),
        (1, (A, B, C), ((A,), B, C)),
        (2, (A, B), ((A, B), None, None)),
        (2, (A, B, C), ((A, B), None, C)),
    ],
)
def test_the_added_runs_are_told_from_the_data_sets(data_sets, given, parts):
    outcome = added_runs.set_apart(request(data_sets), Outcome("ok", given))
    assert (outcome.outputs, outcome.second_run, outcome.further_run) == parts
    assert outcome.runs == given


@pytest.mark.parametrize(
    ("data_sets", "given", "state"), [(1, (), "unsupported"), (2, (A,), "unsupported"), (1, (A,), "error")]
)
def test_a_refusal_of_inputs_that_have_just_run_is_an_error(data_sets, given, state):
    assert added_runs.set_apart(request(data_sets), Outcome("unsupported", given)).state == state
