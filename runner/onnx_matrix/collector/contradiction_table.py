"""The failures that one command has traced to the model or its inputs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from onnx_matrix import storage
from onnx_matrix.cases import Case
from onnx_matrix.collector.results import Result
from onnx_matrix.evidence.runner import EvidenceRunner
from onnx_matrix.judging import blame

if TYPE_CHECKING:
    from onnx_matrix.evidence.contradictions import Contradiction


class ContradictionTable:
    """Surveys a case once, and only when a cell fails on it."""

    def __init__(self, evidence_runner: EvidenceRunner) -> None:
        self._evidence_runner = evidence_runner
        self._found: dict[str, Contradiction | None] = {}
        self._causes: dict[str, dict[str, str]] = {}

    def get(self, case: Case) -> dict[str, str]:
        """Return the case's causes, as `Evidence.contradictions` holds them."""
        return dict(self._causes.get(_case_key(case), {})) if self._causes else {}

    def find(self, case: Case) -> "Contradiction | None":
        """Return what is untrue in the case, if anything is."""
        from onnx_matrix.evidence import contradictions  # it needs numpy and protobuf

        key = _case_key(case)
        if key not in self._found:
            surveyed = replace(case, data_sets=case.data_sets[:1]) if case.has_steps else case
            self._found[key] = contradictions.find(surveyed, self._evidence_runner)
        return self._found[key]

    def gather(self, case: Case, results: Sequence[Result]) -> bool:
        """Look for the cause of each error and crash in the case itself. Returns whether one was added."""
        failures = [(each.cell, each.outcome) for each in results if blame.may_be_the_models(each.verdict)]
        if case.has_steps:  # a failure in a later step may be the work of the cell's own state
            failures = [(cell, outcome) for cell, outcome in failures if not outcome.outputs]
        contradiction = self.find(case) if failures else None
        if contradiction is None:
            return False
        from onnx_matrix.evidence.contradictions import is_cause

        answers = is_cause(contradiction, failures, self._evidence_runner)
        for (cell, _), is_its_cause in zip(failures, answers, strict=True):
            if is_its_cause:
                self._causes.setdefault(_case_key(case), {})[str(cell)] = contradiction.cause
        return any(answers)


def _case_key(case: Case) -> str:
    return storage.digest(case.model.digest, case.all_inputs, case.libraries)
