"""What gathering evidence has to work with."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.errors import PackageIndexError, UsageError
from onnx_matrix.execution import Outcome, Request, Runner
from onnx_matrix.log import Log
from onnx_matrix.matrix import Catalogue

REFERENCE = "reference@latest"
UNOPTIMISED = "ort@latest/opt=disable"
_WITNESS_SECONDS = 60.0
# The reference holds the weights several times over.
_REFERENCE_BYTES = 1 << 30
_TOO_SLOW = Outcome("timeout", reason="timeout")


@dataclass(frozen=True)
class EvidenceRunner:
    runner: Runner
    catalogue: Catalogue
    log: Log
    timeout: float
    fresh: bool = False
    renewed: set[Path] = field(default_factory=set)
    """Notes in the cache that this command wrote, and that `fresh` therefore need not make again."""

    def cell(self, text: str) -> Cell | None:
        """None where the index cannot say which release that is: evidence is never worth a failed command."""
        try:
            return self.catalogue.cell(text)
        except (PackageIndexError, UsageError):
            return None

    def run(self, pairs: Sequence[tuple[Cell | None, Case]], timeout: float | None = None) -> list[Outcome]:
        requests = [Request(cell, case, self.fresh, timeout=timeout) for cell, case in pairs if cell]
        outcomes = iter(self.runner.run_many(requests))
        absent = Outcome("unavailable", reason="no-index", detail="Its releases cannot be listed.")
        return [next(outcomes) if cell else absent for cell, _ in pairs]

    def run_briefly(self, pairs: Sequence[tuple[Cell | None, Case]]) -> list[Outcome]:
        """For a witness that can be done without. One that was once too slow is not waited for again."""
        limit = min(_WITNESS_SECONDS, self.timeout)
        notes = [_slowness(cell, case, limit) for cell, case in pairs]
        asked = [
            number
            for number, (cell, case) in enumerate(pairs)
            if not self.trusts(notes[number])
            and not (cell and cell.runtime == "reference" and case.model.size > _REFERENCE_BYTES)
        ]
        outcomes = dict(zip(asked, self.run([pairs[number] for number in asked], limit), strict=True))
        for number, outcome in outcomes.items():
            if outcome.state == "timeout":
                self.note(notes[number], limit)
            else:
                notes[number].unlink(missing_ok=True)
        return [outcomes.get(number, _TOO_SLOW) for number in range(len(pairs))]

    def trusts(self, note: Path) -> bool:
        return (not self.fresh or note in self.renewed) and note.exists()

    def note(self, path: Path, record: object) -> None:
        storage.save(path, record)
        self.renewed.add(path)


def note_path(*key: object) -> Path:
    return storage.cache_root() / "noise" / f"{storage.digest(*key)}.json"


def _slowness(cell: Cell | None, case: Case, limit: float) -> Path:
    shapes = [[value.shape for value in data.inputs.values()] for data in case.data_sets]
    return note_path("slow", str(cell), case.model.digest, shapes, limit)
