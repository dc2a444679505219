"""Finds a cell without the fault, which a reduction compares the failing cell with."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from onnx_matrix.cell import Cell
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis import axes, optimizers
from onnx_matrix.diagnosis.bisection import bisect, history_of
from onnx_matrix.diagnosis.findings import Bisection
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.evidence.runner import REFERENCE, UNOPTIMISED

_MAX_PREPARED_RELEASES = 4


def find(prober: Prober, first: Result, others: Sequence[Cell], bisection: Bisection | None) -> Cell | None:
    """Return a cell that lacks the fault. If the failing one gives no outputs, any that does will do."""
    running = None
    for candidate in _candidates(prober, first.cell, others, bisection):
        if prober.is_clear(candidate, first.cell):
            return candidate
        if prober.seen[candidate].outcome.state == "ok":
            running = candidate  # the witnesses come last, and their outputs are the likeliest to be right
    return running if first.outcome.state != "ok" else None


def _candidates(
    prober: Prober, cell: Cell, others: Sequence[Cell], bisection: Bisection | None
) -> Iterator[Cell]:
    """Yield the most similar cells first: the less differs, the fewer other faults a submodel meets."""
    yield from optimizers.lower_levels(cell)[:1]
    if bisection is None:
        if cell.webgpu:  # the same package, with nothing to install
            yield replace(cell, webgpu=False)
        history = history_of(prober, cell)
        yield from _nearest_prepared(prober, cell, history)
        bisection = bisect(prober, history, bad=cell)
    if window := bisection.window_of(cell.version):
        for version in (window.first_fixed, window.last_good):
            if version:
                yield cell.at(version)
    other_platforms, _ = axes.other_platforms(prober, cell, others)
    yield from other_platforms
    witness = prober.golden.witness
    if witness and witness.cell:
        yield witness.cell
    yield prober.checker.catalogue.cell(UNOPTIMISED)
    yield prober.checker.catalogue.cell(REFERENCE)


def _nearest_prepared(prober: Prober, cell: Cell, history: list[Cell]) -> list[Cell]:
    """Return the nearest releases that need no install. Of two equally near, the newer comes first."""
    own = history.index(cell)
    positions = [
        position
        for position, release in enumerate(history)
        if position != own and prober.checker.runner.is_prepared(release)
    ]
    positions.sort(key=lambda position: (abs(position - own), -position))
    return [history[position] for position in positions[:_MAX_PREPARED_RELEASES]]
