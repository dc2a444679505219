"""A fault that comes and goes is reported as flaky. A scripted runner stands in for it."""

import itertools

import pytest

from onnx_matrix import storage
from onnx_matrix.cell import Cell
from onnx_matrix.collector import CaseSpec
from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.progress import Progress
from onnx_matrix.diagnosis.bisection import bisect
from onnx_matrix.diagnosis.explain import explain
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.execution import Outcome
from onnx_matrix.reports.answers import bisection
from onnx_matrix.reports.text import Screen
from support import CASES, read_case


class Scripted:
    def __init__(self, **states):
        self.states = {version: itertools.cycle(cycle.split()) for version, cycle in states.items()}

    def run_many(self, requests, on_done=None):
        states = [next(self.states[request.cell.version]) for request in requests]
        return [
            Outcome(state, (request.case.data_sets[0].expected,) * (state == "ok"), reason=state)
            for request, state in zip(requests, states, strict=True)
        ]


@pytest.fixture
def spec(empty_cache):
    storage.cache_folder("blobs")
    return CaseSpec(read_case(CASES / "pad-avgpool"))


def sweep(spec, **states):
    checker = Checker(Scripted(**states), None, Progress(), timeout=1)
    return bisect(Prober(checker, spec), [Cell("ort", version) for version in states])


def test_an_edge_that_a_fresh_run_does_not_confirm_is_flaky(spec):
    found = sweep(spec, a="ok", b="crash ok", c="ok")
    assert (found.flaky, found.exit_code) == (("b",), 3)
    assert "FLAKY" in bisection.render(found, Screen())


def test_a_change_in_the_kind_of_failure_stays_in_one_window(spec):
    found = sweep(spec, a="ok", b="error", c="crash", d="ok")
    assert [[(s.first, s.status) for s in window.stretches] for window in found.windows] == [
        [("b", "error"), ("c", "crash")]
    ]
    assert "the kind of failure changes" in bisection.render(found, Screen())


def test_explain_does_not_search_a_flaky_fault(spec, tmp_path):
    checker = Checker(Scripted(a="ok crash"), None, Progress(), timeout=1)
    found = explain(checker, spec, Cell("ort", "a"), folder=tmp_path)
    assert (found.flaky, found.status, found.exit_code, found.bisection) == (True, "crash", 3, None)
