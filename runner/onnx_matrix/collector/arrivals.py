"""The requests of one check, and their outcomes case by case, in whatever order they arrive."""

from collections.abc import Sequence

from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.execution import Outcome, Request

# For one case: each cell's outcome, then its repeats.
OutcomesByCell = dict[Cell, tuple[Outcome, ...]]


class Arrivals:
    """Cases and requests are known by their numbers: their places in `wanted` and in `requests`."""

    def __init__(self, wanted: Sequence[tuple[CaseSpec, Sequence[Cell]]], fresh: bool, repeat: int) -> None:
        self.requests: list[Request] = []
        self._case_of: list[int] = []
        # For each case, the numbers of its requests: one range for each attempt.
        self._attempts: list[list[range]] = [[] for _ in wanted]
        self._missing = [0] * len(wanted)
        for attempt in range(repeat):
            for case, (spec, cells) in enumerate(wanted):
                first = len(self.requests)
                for cell in dict.fromkeys(cells):
                    self.requests.append(Request(cell, spec.case, fresh or attempt > 0, twice=True))
                    self._case_of.append(case)
                    self._missing[case] += 1
                self._attempts[case].append(range(first, len(self.requests)))
        self._outcomes: list[Outcome | None] = [None] * len(self.requests)

    def add(self, number: int, outcome: Outcome) -> int | None:
        """Take a request's outcome. Return the number of its case, if that now has all of its outcomes."""
        self._outcomes[number] = outcome
        case = self._case_of[number]
        self._missing[case] -= 1
        return None if self._missing[case] else case

    def add_all(self, outcomes: Sequence[Outcome]) -> None:
        self._outcomes = list(outcomes)

    def of_case(self, case: int) -> OutcomesByCell:
        """Return the outcomes of a case that has all of them."""
        by_cell: OutcomesByCell = {}
        for attempt in self._attempts[case]:
            for number in attempt:
                cell = self.requests[number].cell
                outcome = self._outcomes[number]
                assert outcome
                by_cell[cell] = (*by_cell.get(cell, ()), outcome)
        return by_cell
