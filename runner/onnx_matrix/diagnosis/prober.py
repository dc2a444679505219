"""One subject, asked of one cell after another."""

import math
from collections.abc import Sequence

from onnx_matrix.cell import Cell
from onnx_matrix.collector import CaseSpec, Result
from onnx_matrix.collector.checker import Checker
from onnx_matrix.diagnosis.budget import Budget
from onnx_matrix.diagnosis.findings import Answer
from onnx_matrix.judging import FAILING

# A difference within the noise is no trace of a fault that is this many times larger.
_FAR_SMALLER = 10


class Prober:
    def __init__(self, checker: Checker, spec: CaseSpec, repeat: int = 1) -> None:
        self.checker = checker
        self.spec = spec
        self.budget = Budget()
        self.doubts_count = False
        """Take a difference that is only inconclusive as bad. Set when that is the thing to explain."""
        self.seen: dict[Cell, Result] = {}
        self._repeat = repeat

    def results(self, cells: Sequence[Cell]) -> list[Result]:
        if new := [cell for cell in dict.fromkeys(cells) if cell not in self.seen]:
            self.budget.check()
            self.seen.update(zip(new, self.checker.check([self.spec], new, repeat=self._repeat), strict=True))
        return [self.seen[cell] for cell in cells]

    def again(self, cells: Sequence[Cell], repeat: int = 1) -> list[Result]:
        """In new processes, whatever is stored."""
        return self.checker.check([self.spec], cells, fresh=True, repeat=repeat)

    def ask(self, cell: Cell) -> Answer:
        return self.answer(self.results([cell])[0])

    def is_clear(self, cell: Cell, of: Cell) -> bool:
        """Whether `cell` lacks the fault that `of` has. It may still be inconclusive for another cause."""
        result, fault = self.results([cell])[0], self.seen[of].verdict
        if fault.status in FAILING and result.verdict.reason == "nothing-compared":
            return True
        if fault.status not in FAILING or result.verdict.reason not in ("golden-disputed", "within-noise"):
            return result.status == "pass"
        errors = {(d.data_set, d.output): d.error or math.inf for d in fault.differences}
        return result.verdict.reason == "golden-disputed" or all(
            (d.error or 0.0) * _FAR_SMALLER < errors.get((d.data_set, d.output), math.inf)
            for d in result.verdict.differences
        )

    def answer(self, result: Result) -> Answer:
        if result.status == "pass":
            return "good"
        # With no value to compare, a run still shows that it lacks another's crash or wrong shape.
        if result.verdict.reason == "nothing-compared" and self._has_seen_a_fault():
            return "good"
        doubtful = self.doubts_count and bool(result.verdict.differences)
        return "bad" if result.status in FAILING or doubtful else "skipped"

    def _has_seen_a_fault(self) -> bool:
        return any(result.status in FAILING for result in self.seen.values())
