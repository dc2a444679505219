"""The runs of witnesses and of noise draws, and the notes in the cache that save repeating them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import field

from onnx_matrix import storage
from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.errors import PackageIndexError, UsageError
from onnx_matrix.execution import Outcome, Request, Runner
from onnx_matrix.log import Log
from onnx_matrix.matrix import Catalogue
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record

REFERENCE = "reference@latest"
UNOPTIMISED = "ort@latest/opt=disable"
WITNESS_SECONDS = 60.0
# The reference holds the weights several times over.
_MAX_REFERENCE_BYTES = 1 << 30
_TOO_SLOW = Outcome("timeout", reason=Reason.TIMEOUT)
_UNLISTED = Outcome("unavailable", reason=Reason.NO_INDEX, detail="Its releases cannot be listed.")

# A cell, or None where its release could not be looked up, and the case to run on it.
CellAndCase = tuple[Cell | None, Case]


class EvidenceRunner(Record):
    runner: Runner
    catalogue: Catalogue
    log: Log
    timeout: float
    fresh: bool = False
    written_notes: set[Path] = field(default_factory=set)
    """Notes in the cache that this command wrote, and that `fresh` therefore need not make again."""
    tried: set[str] = field(default_factory=set)
    """The trials that this command ran afresh, and that `fresh` therefore need not run again."""

    def cell(self, text: str) -> Cell | None:
        """Return the cell, or None if its release cannot be looked up: evidence never fails a command."""
        try:
            return self.catalogue.cell(text)
        except (PackageIndexError, UsageError):
            return None

    def run(self, jobs: Sequence[CellAndCase], timeout: float | None = None) -> list[Outcome]:
        """Return an outcome for each job. One with no cell is unavailable."""
        requests = []
        for cell, case in jobs:
            if cell:
                fresh = self._must_rerun(cell, case)
                requests.append(Request(cell, case, fresh, timeout=timeout, twice=_draws_anew(cell, case)))
        outcomes = map(self._without_failed_second_run, requests, self.runner.run_many(requests))
        return [next(outcomes) if cell else _UNLISTED for cell, _ in jobs]

    def _without_failed_second_run(self, request: Request, outcome: Outcome) -> Outcome:
        if request.twice and outcome.failed_in_second_run(request.case):
            return self.runner.run_many([replace(request, twice=False)])[0]
        return outcome

    def run_once(self, jobs: Sequence[CellAndCase]) -> list[Outcome]:
        """Do as `run` does, for trials. Even with `fresh`, the golden then reuses their outcomes."""
        outcomes = self.run(jobs)
        if self.fresh:
            self.tried.update(_job_key(cell, case) for cell, case in jobs)
        return outcomes

    def _must_rerun(self, cell: Cell, case: Case) -> bool:
        if self.tried and _job_key(cell, case) in self.tried:
            return False
        return self.fresh

    def run_briefly(self, jobs: Sequence[CellAndCase]) -> list[Outcome]:
        """Run witnesses that can be done without, under a short time limit.

        One that was once too slow is not waited for again.
        """
        limit = min(WITNESS_SECONDS, self.timeout)
        slow_notes = [_slow_note(cell, case, limit) for cell, case in jobs]
        to_run = {}
        for number, job in enumerate(jobs):
            if not self.has_note(slow_notes[number]) and not _is_too_large(*job):
                to_run[number] = job
        outcomes = [_TOO_SLOW] * len(jobs)
        for number, outcome in zip(to_run, self.run(list(to_run.values()), limit), strict=True):
            outcomes[number] = outcome
            if outcome.state == "timeout":
                self.write_note(slow_notes[number], limit)
            else:
                slow_notes[number].unlink(missing_ok=True)
        return outcomes

    def has_note(self, path: Path) -> bool:
        """Whether the note exists and may be used. With `fresh`, only this command's own may."""
        if self.fresh and path not in self.written_notes:
            return False
        return path.exists()

    def write_note(self, path: Path, record: object) -> None:
        storage.save(path, record)
        self.written_notes.add(path)


def note_path(*key: object) -> Path:
    """Return the place in the cache for the note with this key."""
    return storage.outcome_root() / "noise" / f"{storage.digest(*key)}.json"


def _draws_anew(cell: Cell, case: Case) -> bool:
    """Whether a second run would give random outputs that other cells' second runs can be held to."""
    if not case.model.random_nodes or cell.runtime == "reference":
        return False
    return any(port.random for port in case.model.outputs)


def _job_key(cell: Cell | None, case: Case) -> str:
    return storage.digest(str(cell), case.model.digest, case.all_inputs, case.libraries)


def _slow_note(cell: Cell | None, case: Case, limit: float) -> Path:
    """Return the place of the note that the cell needs more than `limit` for inputs of these shapes."""
    shapes = []
    for data_set in case.data_sets:
        shapes.append([value.shape for value in data_set.inputs.values()])
    return note_path("slow", str(cell), case.model.digest, shapes, limit)


def _is_too_large(cell: Cell | None, case: Case) -> bool:
    return cell is not None and cell.runtime == "reference" and case.model.size > _MAX_REFERENCE_BYTES
