"""Gets the tensors at a model's cuts from a cell, if possible without changing what the cell computes."""

import contextlib
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix import runtimes, storage
from onnx_matrix.cases import Case, Model, models
from onnx_matrix.cell import Cell
from onnx_matrix.evidence import counterparts
from onnx_matrix.evidence.runner import EvidenceRunner
from onnx_matrix.execution import Request
from onnx_matrix.graph.proto import pb
from onnx_matrix.graph.regions import QuantisedGraph
from onnx_matrix.record import Record
from onnx_matrix.values import Values


class InnerTensors(Record):
    tensors: tuple[Values, ...]
    """For each data set, the model's outputs and the cuts that were found."""
    unchanged: bool
    """The outputs have the bytes that the cell gives when nothing is exposed."""


def read(
    cell: Cell, case: Case, graph: QuantisedGraph, plain: Sequence[Values], evidence_runner: EvidenceRunner
) -> InnerTensors | None:
    """Return the cell's tensors, or None if it gives none. `plain` has its outputs on the case as it is."""
    with written(graph.exposed(graph.cuts.values()), case.model) as model:
        (outcome,) = evidence_runner.run([(cell, replace(case, model=model))])
    if outcome.state != "ok" or not all(graph.cuts.keys() <= each.keys() for each in outcome.outputs):
        return None
    if _includes(outcome.outputs, plain):
        return InnerTensors(outcome.outputs, unchanged=True)
    # Exposing a tensor has prevented a fusion. In the graph that the runtime saves, those are done.
    if runtimes.RUNTIMES[cell.runtime].saves_optimised:
        tensors = _from_optimised(cell, case, graph, outcome.outputs, plain, evidence_runner)
        if tensors:
            return InnerTensors(tensors, unchanged=True)
    return InnerTensors(outcome.outputs, unchanged=False)


@contextlib.contextmanager
def written(proto: "pb.ModelProto", beside: Model) -> Iterator[Model]:
    """Give an edited model a file for the length of the block."""
    model = models.write_runnable(proto, beside)
    try:
        yield model
    finally:
        shutil.rmtree(Path(model.path).parent, ignore_errors=True)


def _includes(tensors: Sequence[Values], plain: Sequence[Values]) -> bool:
    return all(outputs.items() <= each.items() for each, outputs in zip(tensors, plain, strict=True))


def _from_optimised(
    cell: Cell,
    case: Case,
    graph: QuantisedGraph,
    guides: Sequence[Values],
    plain: Sequence[Values],
    evidence_runner: EvidenceRunner,
) -> tuple[Values, ...]:
    """Return the outputs and the cuts from the cell's optimised graph, if that gives the plain outputs."""
    request = Request(cell, replace(case, data_sets=()), evidence_runner.fresh, kind="optimised")
    (saved,) = evidence_runner.runner.run_many([request])
    if saved.state != "ok":
        return ()
    with _unpacked(saved.outputs[0]) as path:
        optimised_model, proto = models.read(path)
        optimised = QuantisedGraph(proto, is_random=graph.is_cut_at_products)
        candidates = optimised.counterparts()
        # A fusion may put a Reshape between a product and the tensors that keep the original's names.
        for product in graph.products.values():
            for name in (product.operand, product.result):
                if name in graph.cuts and name in optimised.producer:
                    candidates.setdefault(name, graph.cuts[name])
        with written(optimised.exposed(candidates.values()), optimised_model) as model:
            as_it_is = cell.with_options(opt="disable", disable=None)
            (outcome,) = evidence_runner.run([(as_it_is, replace(case, model=model))])
    if outcome.state != "ok" or not _includes(outcome.outputs, plain):
        return ()
    found = []
    for guide, tensors, outputs in zip(guides, outcome.outputs, plain, strict=True):
        cuts = counterparts.find_cuts(graph.cuts, guide, candidates, tensors, storage.cached_blobs())
        found.append(cuts | outputs)
    return tuple(found)


@contextlib.contextmanager
def _unpacked(files: Values) -> Iterator[Path]:
    """Put the files of an optimised model side by side, and give the model's path."""
    folder = storage.scratch_path()
    folder.mkdir()
    try:
        for name, value in files.items():
            shutil.copyfile(storage.cached_blobs().checked_path(value.blob), folder / Path(name).name)
        yield folder / "optimised.onnx"
    finally:
        shutil.rmtree(folder, ignore_errors=True)
