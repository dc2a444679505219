"""The one question of every search: does this run show the fault?

The searches know no statuses and no tolerances. They are given a `Criterion`, and ask it. One that compares
with a baseline can hold a checker of its own, and make the further runs that its answers need.
"""

from collections.abc import Collection, Hashable, Sequence
from typing import Protocol

from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis.findings import Answer
from onnx_matrix.execution import Outcome
from onnx_matrix.record import Record
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Values


class Trial(Record):
    """One run of a submodel. The case's expected outputs are those of the good cell."""

    cell: Cell
    case: Case
    outcome: Outcome


class SubmodelTest(Protocol):
    """Tells whether a submodel has the fault of the whole model."""

    @property
    def tolerance(self) -> tuple[float, float] | None:
        """The atol and rtol that a submodel's case is given, or None for the default rule."""

    def rules_out(self, outcome: Outcome, expected: Values) -> bool:
        """Whether the last run's outputs alone show that there is no fault, which saves a trial."""

    def shows_fault(self, trial: Trial) -> bool:
        """Whether the trial has this very fault."""

    def is_clear(self, trial: Trial) -> bool:
        """Whether the trial is sound. One that fails in another way is neither faulty nor clear."""


class Criterion(Protocol):
    def answer(self, result: Result, seen: Collection[Result]) -> Answer:
        """Place one cell's result in a search. `seen` is what the search has run so far."""

    def is_clear(self, result: Result, fault: Result) -> bool:
        """Whether `result` lacks the fault that `fault` has. It may still be doubtful for another cause."""

    def kind(self, result: Result) -> Hashable:
        """Return in what way a result is bad. Where that changes, a search looks between the releases."""

    def standing(self, result: Result) -> str:
        """Return a clause on a result that is not what the user said, such as "its status is crash"."""

    def first_to_try(self, cells: Sequence[Cell]) -> Sequence[Cell]:
        """Return the releases that the search of a range begins with. It tries the rest if none is bad."""

    def submodel_tests(
        self, spec: CaseSpec, fault: Result, upstream: Collection[str], blobs: Blobs
    ) -> Sequence[SubmodelTest]:
        """Return the tests that a reduction may use; it takes the first that the whole model fails.

        `upstream` names the tensors from which the first wrong output is computed, if one is wrong.
        """
