"""What gathering evidence has to work with."""

from collections.abc import Sequence
from dataclasses import dataclass

from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.errors import PackageIndexError, UsageError
from onnx_matrix.execution import Outcome, Request, Runner
from onnx_matrix.matrix import Catalogue
from onnx_matrix.platforms import Say

REFERENCE = "reference@latest"
UNOPTIMISED = "ort@latest/opt=disable"


@dataclass(frozen=True)
class Bench:
    runner: Runner
    catalogue: Catalogue
    say: Say
    timeout: float
    fresh: bool = False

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
