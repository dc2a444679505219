"""Runs one case on the cells that a search asks about, and remembers the results."""

from collections.abc import Sequence

from onnx_matrix.cell import Cell
from onnx_matrix.collector import CaseSpec, Result
from onnx_matrix.collector.checker import Checker
from onnx_matrix.diagnosis.budget import Budget
from onnx_matrix.diagnosis.criterion import Criterion
from onnx_matrix.diagnosis.findings import Answer
from onnx_matrix.judging import Golden


class Prober:
    """`golden`, if given, takes the place of the case's own."""

    def __init__(
        self,
        checker: Checker,
        spec: CaseSpec,
        criterion: Criterion,
        *,
        golden: Golden | None = None,
        repeat: int = 1,
    ) -> None:
        self.checker = checker
        self.spec = spec
        self.criterion = criterion
        self.budget = Budget()
        self.seen: dict[Cell, Result] = {}
        self._golden = golden
        self._repeat = repeat

    @property
    def golden(self) -> Golden:
        return self.checker.evidence_for(self.spec, self._golden).golden

    def results(self, cells: Sequence[Cell]) -> list[Result]:
        """Return each cell's result, running those not yet seen. Raises OutOfTime if it is too late to."""
        new = [cell for cell in dict.fromkeys(cells) if cell not in self.seen]
        if new:
            self.budget.check()
            results = self.checker.check([self.spec], new, golden=self._golden, repeat=self._repeat)
            self.seen.update(zip(new, results, strict=True))
        return [self.seen[cell] for cell in cells]

    def result(self, cell: Cell) -> Result:
        return self.results([cell])[0]

    def run_again(self, cells: Sequence[Cell]) -> list[Result]:
        """Run the cells in new processes, whatever is stored. `seen` keeps the earlier results."""
        return self.checker.check([self.spec], cells, golden=self._golden, fresh=True)

    def answer(self, result: Result) -> Answer:
        return self.criterion.answer(result, self.seen.values())

    def ask(self, cell: Cell) -> Answer:
        return self.answer(self.result(cell))

    def is_clear(self, cell: Cell, of: Cell) -> bool:
        """Whether `cell` lacks the fault that the cell `of` has."""
        return self.criterion.is_clear(self.result(cell), self.seen[of])
