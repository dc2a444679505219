"""Gives a cell that names no system the system of the host that ran it, where merged runs need that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from onnx_matrix.cell import Cell
from onnx_matrix.collector.stored_runs import StoredRun
from onnx_matrix.execution import Outcome
from onnx_matrix.host import SYSTEMS, host_system, system_named
from onnx_matrix.judging import Evidence


@dataclass(frozen=True, eq=False)
class _NamedRun(StoredRun):
    """A run that is read as if its cells had named their system."""

    names: dict[str, str]
    """Each cell's new name, by the one that it is stored under."""

    def outcomes(self) -> dict[tuple[str, str], list[Outcome]]:
        stored = super().outcomes()
        return {(case, self.names.get(cell, cell)): runs for (case, cell), runs in stored.items()}

    def evidence(self) -> dict[str, Evidence]:
        return {case: self._renamed(entry) for case, entry in super().evidence().items()}

    def _renamed(self, entry: Evidence) -> Evidence:
        system = _system_of(self)
        golden = entry.golden
        itself = golden.itself and _on(system, golden.itself)
        drawn_by = golden.drawn_by and _on(system, golden.drawn_by)
        causes = {self.names.get(cell, cell): cause for cell, cause in entry.contradictions.items()}
        return replace(entry, golden=replace(golden, itself=itself, drawn_by=drawn_by), contradictions=causes)


def with_systems_named(runs: Sequence[StoredRun]) -> Sequence[StoredRun]:
    """Return the runs so that no cell is taken for that of another system."""
    systems = {_system_of(run) for run in runs}
    if systems == {host_system()}:
        return runs
    if len(systems) == 1 and not any(map(_expects_by_system, runs)):
        return runs
    parts = [run for run in runs if run.header.part]
    return [_named_run(run, parts if run.header.part else [run]) for run in runs]


def _system_of(run: StoredRun) -> str:
    system = system_named(run.header.host)
    return system if system in SYSTEMS else host_system()


def _expects_by_system(run: StoredRun) -> bool:
    patterns = [expectation.cells.named for expectation in run.header.plan.expect]
    return any(pattern and pattern.os for pattern in patterns)


def _on(system: str, cell: Cell) -> Cell:
    return cell if cell.fixed_os else replace(cell, os=system)


def _named_run(run: StoredRun, sharers: Sequence[StoredRun]) -> StoredRun:
    """Name the systems in a run. `sharers` are the runs among which its plan was shared out."""
    systems_by_name: dict[str, list[str]] = {}
    for sharer in sharers:
        for cell in (sharer.header.part or sharer.header.plan).cells:
            systems_by_name.setdefault(str(cell), []).append(_system_of(sharer))
    header = run.header
    cells = _where_run(header.plan.cells, systems_by_name)
    plan = replace(header.plan, cells=cells, optional=_where_run(header.plan.optional, systems_by_name))
    system = _system_of(run)
    # The parts of a run must keep one fingerprint, and whole runs on two systems now have two plans.
    fingerprint = header.fingerprint if header.part else f"{header.fingerprint}-{system}"
    names = {str(cell): str(_on(system, cell)) for cell in header.plan.cells}
    return _NamedRun(run.folder, replace(header, plan=plan, fingerprint=fingerprint), names)


def _where_run(cells: Iterable[Cell], systems_by_name: dict[str, list[str]]) -> tuple[Cell, ...]:
    """Return each cell on each system that ran it. One whose part is missing stays as it is."""
    named = []
    for cell in cells:
        named += [_on(system, cell) for system in systems_by_name.get(str(cell), [])] or [cell]
    return tuple(dict.fromkeys(named))
