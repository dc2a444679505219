"""Searches for speed on releases that run nothing, with the timings that a test lays down."""

from dataclasses import replace
from types import SimpleNamespace

import onnx

from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import CaseSpec, Plan
from onnx_matrix.collector.results import Run
from onnx_matrix.diagnosis.failure import Failure
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.speed import releases
from onnx_matrix.execution import Outcome
from onnx_matrix.execution.speed import Comparison
from onnx_matrix.execution.speed.ratios import MIN_ROUNDS, Pair, summarise
from onnx_matrix.tolerance import SPEED_LIMITS
from support import read_case, text_model
from support.qualifications import MadeUpChecker, outcome, spec_in
from support.scripted import ruled_checker
from support.timings import RIGHT, comparison

CELLS = [Cell("ort", f"1.{minor}.{patch}") for minor in range(20, 28) for patch in range(3)]
NO_RUN = Run(Plan((), ()), (), (), {}, None)


def between(first, last):
    """Return the versions from `first` to `last`."""
    names = [cell.version for cell in CELLS]
    return names[names.index(first) : names.index(last) + 1]


def bisected(timings, values=None, cells=CELLS, good=None, bad=None):
    """`timings` and `values` are by version; any other release is right, and as fast as the baseline.

    Returns the bisection, and the pair of versions of each measurement.
    """
    checker = MadeUpChecker({cell: [outcome((values or {}).get(cell.version, RIGHT))] for cell in cells})
    measured = []

    def compare_speed(request):
        measured.append((request.before.cell.version, request.after.cell.version))
        return timings.get(request.after.cell.version, comparison())

    checker.compare_speed = compare_speed
    prober = Prober(checker, spec_in(checker, RIGHT), Failure())
    ends = [version and Cell("ort", version) for version in (good, bad)]
    return releases.bisect(prober, cells, SPEED_LIMITS, *ends), measured


def costed(folder, graph, cost, optimizers=()):
    """Return a checker and a spec. `cost(cell, measure, nodes)` gives a model's seconds or bytes."""
    onnx.save(text_model(graph), folder / "model.onnx")
    case = read_case(folder / "model.onnx")
    value = case.data_sets[0].inputs["x"]
    spec = CaseSpec(replace(case, data_sets=(replace(case.data_sets[0], expected={"y": value}),)))

    def graph_of(request):
        return onnx.load(request.case.model.path).graph

    def rule(request):
        if request.kind in ("optimizers", "script"):
            return Outcome("ok", answer={"others": list(optimizers), "exit": ["0"]})
        outputs = {output.name: value for output in graph_of(request).output}
        return Outcome("ok", (outputs,), packages=(f"onnxruntime=={request.cell.version}",))

    def compare_speed(request):
        nodes = graph_of(request.after).node
        ratios = []
        for measure, limit in request.limits.items():
            pair = Pair(cost(request.before.cell, measure, nodes), cost(request.after.cell, measure, nodes))
            ratios.append(summarise(measure, [pair] * MIN_ROUNDS, limit))
        return Comparison(tuple(ratios))

    checker = ruled_checker(rule)
    checker.runner.compare_speed = compare_speed
    checker.catalogue = SimpleNamespace(history=lambda cell: CELLS, builds={})
    return checker, spec
