"""Runs one case on the cells that a search asks about, and remembers the results."""

import copy as copying
from collections.abc import Sequence
from dataclasses import replace

from onnx_matrix import versions
from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.restamper import Copy
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis.budget import Budget
from onnx_matrix.diagnosis.criterion import Criterion
from onnx_matrix.diagnosis.findings import Answer, Restamping
from onnx_matrix.judging import Golden


class Prober:
    """`golden`, if given, takes the place of the case's own.

    On a cell that refuses only the model's `ir_version`, the result is that of a copy with a lower one.
    """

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
        self.refusals: dict[Cell, Result] = {}
        """The result of the user's own file, on each cell where the copy stands in for it."""
        self.copy: Copy | None = None
        self._golden = golden
        self._repeat = repeat

    @property
    def golden(self) -> Golden:
        return self.checker.evidence_for(self.spec, self._golden).golden

    def judged_by(self, criterion: Criterion) -> "Prober":
        """Return a prober with another criterion, which shares this one's results."""
        other = copying.copy(self)
        other.criterion = criterion
        return other

    def results(self, cells: Sequence[Cell]) -> list[Result]:
        """Return each cell's result, running those not yet seen. Raises OutOfTime if it is too late to."""
        new = [cell for cell in dict.fromkeys(cells) if cell not in self.seen]
        if new:
            self.budget.check()
            results = self.checker.check([self.spec], new, golden=self._golden, repeat=self._repeat)
            self.remember(results)
        return [self.seen[cell] for cell in cells]

    def remember(self, results: Sequence[Result]) -> None:
        """Take note of results of the case. Where only its stamp was refused, run the copy instead."""
        refusing = []
        for result in results:
            self.seen[result.cell] = result
            if copy := self.checker.restamper.copy_taken_by(result.cell, self.spec.case):
                self.copy = copy
                self.refusals[result.cell] = result
                refusing.append(result.cell)
        self.seen.update(self._check_copy(refusing))

    def case_for(self, *cells: Cell) -> Case:
        """Return the case in the form that all of these cells, which have been seen, will take."""
        if self.copy and any(cell in self.refusals for cell in cells):
            return self.copy.of(self.spec.case)
        return self.spec.case

    def restamping(self) -> Restamping | None:
        """Return the record of where the copy stood in for the user's model, if it did anywhere."""
        if self.copy is None:
            return None
        names = dict.fromkeys(cell.version for cell in versions.oldest_first(self.refusals))
        return Restamping(tuple(names), self.copy.ir_version, self.copy.original_ir_version)

    def result(self, cell: Cell) -> Result:
        return self.results([cell])[0]

    def run_again(self, cells: Sequence[Cell]) -> list[Result]:
        """Run each entry in a new process, whatever is stored. `seen` keeps the earlier results."""
        refusing = [cell for cell in cells if cell in self.refusals]
        others = [cell for cell in cells if cell not in self.refusals]
        of_copy = iter(self._check_afresh(refusing, self.golden))
        of_others = iter(self._check_afresh(others, self._golden))
        return [next(of_copy if cell in self.refusals else of_others) for cell in cells]

    def answer(self, result: Result) -> Answer:
        return self.criterion.answer(result, self.seen.values())

    def ask(self, cell: Cell) -> Answer:
        return self.answer(self.result(cell))

    def is_clear(self, cell: Cell, of: Cell) -> bool:
        """Whether `cell` lacks the fault that the cell `of` has."""
        return self.criterion.is_clear(self.result(cell), self.seen[of])

    def _check_afresh(self, cells: Sequence[Cell], golden: Golden | None) -> list[Result]:
        """Return a result for each entry of `cells`, even for a cell that is there twice."""
        if not cells:
            return []
        spec = replace(self.spec, case=self.case_for(*cells))
        return self.checker.check_each([(spec, [cell]) for cell in cells], golden=golden, fresh=True)

    def _check_copy(self, cells: Sequence[Cell]) -> dict[Cell, Result]:
        """Return each cell's result on the restamped copy, judged by the golden of the user's model."""
        if not cells:
            return {}
        spec = replace(self.spec, case=self.case_for(*cells))
        results = self.checker.check([spec], cells, golden=self.golden, repeat=self._repeat)
        return dict(zip(cells, results, strict=True))
