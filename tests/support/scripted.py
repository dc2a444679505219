"""Checkers over runners that run nothing, and give the outcomes that a test lays down."""

import itertools

from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.progress import Progress
from onnx_matrix.execution import Outcome
from onnx_matrix.matrix import Catalogue


class RuledRunner:
    """Its rule gives each request a state, or a whole outcome. The state `ok` has the expected outputs."""

    def __init__(self, rule):
        self.rule = rule
        self.requests = []

    def run_many(self, requests, on_done=None):
        self.requests += requests
        return [self._outcome(request) for request in requests]

    def warm(self, cells, workers=1):
        pass

    def close(self):
        pass

    def _outcome(self, request):
        state = self.rule(request)
        if isinstance(state, Outcome):
            return state
        outputs = (request.case.data_sets[0].expected,) if state == "ok" else ()
        return Outcome(state, outputs, reason=state, detail=f"It is {state}.")


def ruled_checker(rule):
    checker = Checker(RuledRunner(rule), Catalogue(lambda cell, again: []), Progress(), timeout=1)
    checker.contradictions.find = lambda case: None  # it would take real witnesses
    return checker


def scripted_checker(**states):
    """Each version goes round the states in its text, such as "ok crash"."""
    cycles = {version: itertools.cycle(text.split()) for version, text in states.items()}
    return ruled_checker(lambda request: next(cycles[request.cell.version]))
