"""Guesses in one run in which stretch of a long model an error begins.

The model is run with the tensors between its stretches as outputs. That can hide a fault that spans two
stretches, and an error can grow for a while before it shows. So the answer is only a place to try first.
"""

import math
from collections.abc import Collection
from dataclasses import replace

from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis.criterion import SubmodelTest, Trial
from onnx_matrix.diagnosis.submodels import SubmodelRunner, discard
from onnx_matrix.graph.subgraphs import ShapeMode
from onnx_matrix.values import Values

# Halving a shorter model takes hardly more probes.
MIN_NODES = 48
_STRETCHES = 16


def source_of_error(
    runner: SubmodelRunner, nodes: frozenset[int], shape_mode: ShapeMode, bad: Cell, test: SubmodelTest
) -> frozenset[int] | None:
    """Follow the wrong tensors back from the nodes' outputs, and return the stretch that was given none.

    So an error that dies out on its way is passed over. Returns None if no output is wrong in this run.
    """
    stretches = _split(nodes)
    exposed = [name for stretch in stretches for name in runner.graph.ends(stretch)]
    submodel = runner.submodel(nodes, exposed, shape_mode, bad)
    if submodel is None or submodel.beside is None or submodel.beside.state != "ok":
        return None
    runner.remember(submodel)
    case = runner.as_case(submodel.model, submodel.inputs, *submodel.runs)
    source = None
    followed = set(runner.graph.ends(nodes))
    try:
        whole = Trial(bad, replace(case, tolerance=test.tolerance), submodel.beside)
        for stretch in reversed(stretches):
            results = followed.intersection(runner.graph.ends(stretch))
            if results and test.shows_fault(_with_only(results, whole)):
                source = stretch
                followed = set(runner.graph.cuts(stretch))
    finally:
        discard(case)
    return source


def _split(nodes: frozenset[int]) -> list[frozenset[int]]:
    ordered = sorted(nodes)
    length = math.ceil(len(ordered) / _STRETCHES)
    return [frozenset(ordered[start : start + length]) for start in range(0, len(ordered), length)]


def _with_only(names: Collection[str], trial: Trial) -> Trial:
    """Return the trial as if its model had no other outputs."""

    def chosen(outputs: Values) -> Values:
        return {name: value for name, value in outputs.items() if name in names}

    data_sets = [replace(each, expected=chosen(each.expected or {})) for each in trial.case.data_sets]
    case = replace(trial.case, data_sets=tuple(data_sets))
    outcome = replace(trial.outcome, outputs=tuple(map(chosen, trial.outcome.outputs)))
    return Trial(trial.cell, case, outcome)
