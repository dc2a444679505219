"""Goes on comparing two models inside the If or the call at which they part."""

from dataclasses import replace
from pathlib import Path

from onnx_matrix.cases import Case, models
from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis import model_pairs
from onnx_matrix.diagnosis.budget import OutOfTime
from onnx_matrix.diagnosis.findings import Node
from onnx_matrix.diagnosis.inside import openings, places
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.reducer import Reduced
from onnx_matrix.diagnosis.submodels import SubmodelRunner
from onnx_matrix.graph.proto import all_nodes
from onnx_matrix.tolerance import Tolerance


def locate_inside(prober: Prober, bad: Cell, trusted: Cell, reduced: Reduced) -> Reduced:
    """Return where the two submodels first differ once their wrappers are opened, or else `reduced`."""
    assert reduced.golden
    tested = _marked(reduced.case, reduced.nodes)
    golden = _marked(reduced.golden, reduced.golden_nodes)
    if tested is None or golden is None:
        return reduced
    marked = replace(reduced, case=tested, golden=golden)
    deepest = marked
    try:
        while deeper := _one_level_down(prober, bad, trusted, deepest):
            deepest = replace(deeper, probes=deepest.probes + deeper.probes)
    except OutOfTime:
        reduced = replace(reduced, minimal=False)
        if deepest is not marked:
            deepest = replace(deepest, minimal=False)
    if deepest is marked:
        return reduced
    assert deepest.golden
    tested, nodes = _unmarked(deepest.case)
    golden, golden_nodes = _unmarked(deepest.golden)
    size = len(list(all_nodes(models.parse(Path(prober.spec.case.model.path)))))
    return replace(
        deepest, case=tested, nodes=nodes, golden=golden, golden_nodes=golden_nodes, original_nodes=size
    )


def _one_level_down(prober: Prober, bad: Cell, trusted: Cell, reduced: Reduced) -> Reduced | None:
    """Open the wrappers of both submodels, and search those as a pair of their own."""
    assert reduced.golden and prober.golden.witness
    tested = _opened(prober, reduced.case, trusted)
    golden = _opened(prober, reduced.golden, trusted)
    if tested is None or golden is None:
        return None
    choice = replace(prober.spec.golden, path=golden.model.path)
    spec = replace(prober.spec, case=tested, tolerance=Tolerance(), golden=choice)
    witness = replace(prober.golden.witness, outputs=(golden.data_sets[0].expected or {},))
    outputs = replace(prober.golden, witness=witness, rival=None)
    inner = Prober(prober.checker, spec, prober.criterion, golden=outputs)
    inner.budget = prober.budget
    inner.result(bad)
    return model_pairs.locate(inner, bad, trusted)


def _opened(prober: Prober, case: Case, trusted: Cell) -> Case | None:
    """Return the case with each call and each taken branch in its wrapper's place. None if it has neither."""
    runner = SubmodelRunner(prober.checker, case, 0, trusted)
    original = runner.graph.model
    model = original
    for position, node in reversed(list(enumerate(original.graph.node))):
        if parts := openings.parts_to_open(node, original, runner):
            model = openings.opened(model, position, parts[0])
    return None if model is original else replace(case, model=models.write(model, case.model))


def _marked(case: Case, nodes: tuple[Node, ...]) -> Case | None:
    """Return the case with its nodes' places marked. None if it has no wrapper, or has been given casts."""
    model = models.parse(Path(case.model.path))
    if len(model.graph.node) != len(nodes) or len(list(all_nodes(model))) == len(nodes):
        return None
    places.mark(model, nodes)
    return replace(case, model=models.write(model, case.model))


def _unmarked(case: Case) -> tuple[Case, tuple[Node, ...]]:
    """Return the case without its marks, and its nodes with their places."""
    model = models.parse(Path(case.model.path))
    nodes = places.describe(model.graph.node)
    places.unmark(model)
    return replace(case, model=models.write(model, case.model)), nodes
