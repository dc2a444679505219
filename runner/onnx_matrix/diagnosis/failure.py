"""The criterion of a case that fails: wrong outputs, an error, a crash or a hang."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis.criterion import SubmodelTest, Trial
from onnx_matrix.diagnosis.findings import Answer
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import FAILING, Difference
from onnx_matrix.judging.comparison import compare
from onnx_matrix.judging.settings import settings_for
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Tolerance
from onnx_matrix.values import Values

# A difference within the noise is no trace of a fault that is this many times larger.
_FAR_SMALLER = 10
# A submodel's error may be this many times smaller than the whole model's, and still be the same fault.
_MAX_SHRINKAGE = 100
_PLAINLY_WRONG = 1e-3
# A message ends with its cause. The C++ signature before that changes from release to release.
_WORDS_OF_A_CAUSE = 5
# What ONNX Runtime puts before an inner node's error for each node around it, once names are taken out.
_FAILED_INSIDE = re.compile(
    r"Non-zero status code returned while running (If|Loop|Scan) node\. Name: Status Message: "
)
_SHOWN_BY_ANY_DRAWS = (Reason.MISSING, Reason.EXTRA, Reason.TYPE, Reason.DTYPE, Reason.NON_FINITE)


class Failure(Record):
    doubts_count: bool = False
    """Take a difference that is only inconclusive as bad. Set when that is the thing to explain."""

    def answer(self, result: Result, seen: Collection[Result]) -> Answer:
        if result.status in FAILING:
            return "bad"
        faults = [other for other in seen if other.status in FAILING]
        if any(_draws_hide(fault, result) for fault in faults):
            return "skipped"
        if result.status == "pass":
            return "good"
        # With no value to compare, a run still shows that it lacks another's crash or wrong shape.
        if result.verdict.reason == Reason.NOTHING_COMPARED and faults:
            return "good"
        if self.doubts_count and result.verdict.differences:
            return "bad"
        return "skipped"

    def is_clear(self, result: Result, fault: Result) -> bool:
        if _draws_hide(fault, result):
            return False
        if fault.status in FAILING:
            if result.verdict.reason in (Reason.NOTHING_COMPARED, Reason.GOLDEN_DISPUTED):
                return True
            if result.verdict.reason == Reason.WITHIN_NOISE:
                return _are_far_smaller(result.verdict.differences, fault.verdict.differences)
        return result.status == "pass"

    def kind(self, result: Result) -> tuple[str, ...]:
        """Return how a result fails, in a form that stays the same from release to release."""
        words = []
        if result.status == "error":
            *_, message = _signature(result.outcome)
            words = re.findall("[a-z]+", message.lower())
        return result.status, result.verdict.reason, *words[-_WORDS_OF_A_CAUSE:]

    def standing(self, result: Result) -> str:
        return f"its status is {result.status}"

    def first_to_try(self, cells: Sequence[Cell]) -> Sequence[Cell]:
        return cells

    def submodel_tests(
        self, spec: CaseSpec, fault: Result, upstream: Collection[str], blobs: Blobs
    ) -> Sequence[SubmodelTest]:
        """First the default rule, which suits inner tensors; then the user's bounds, with no floor."""
        min_error = 0.0
        if fault.verdict.differences:
            error = fault.verdict.differences[0].error or 1.0
            min_error = min(error / _MAX_SHRINKAGE, _PLAINLY_WRONG)
        return (
            _SameFailure(fault.outcome, upstream, blobs, min_error=min_error),
            _SameFailure(fault.outcome, upstream, blobs, tolerance=stated_bounds(spec, fault, blobs)),
        )


class _SameFailure(Record):
    """A submodel counts only if it fails in the way that the whole model did."""

    whole: Outcome
    upstream: Collection[str]
    blobs: Blobs
    tolerance: tuple[float, float] | None = None
    min_error: float = 0.0

    def rules_out(self, outcome: Outcome, expected: Values) -> bool:
        return outcome.state == "ok" and outcome.outputs[-1] == expected

    def shows_fault(self, trial: Trial) -> bool:
        if self.whole.state != "ok" or trial.outcome.state != "ok":
            return _signature(trial.outcome) == _signature(self.whole)
        return any_beyond(self._differences(trial), self.min_error)

    def is_clear(self, trial: Trial) -> bool:
        return trial.outcome.state == "ok" and not self._differences(trial)

    def _differences(self, trial: Trial) -> list[Difference]:
        differences = differences_from_expected(trial.case, trial.outcome, self.blobs)
        if not self.upstream:
            return differences
        # Elsewhere a difference is one that the user accepts, or another fault.
        return [difference for difference in differences if difference.output in self.upstream]


def differences_from_expected(case: Case, outcome: Outcome, blobs: Blobs) -> list[Difference]:
    """Compare an outcome's last run with a submodel's expected outputs, by that case's own tolerance."""
    settings = settings_for(case, Tolerance(), blobs)
    settings = replace(
        settings,
        looks=False,
        precision=outcome.ran.get("precision", ""),
        generator=outcome.generator,
        golden_generator=case.generator,
    )
    expected = [data_set.expected or {} for data_set in case.data_sets]
    differences = compare(outcome.outputs, expected, settings).differences
    return [difference for difference in differences if difference.data_set == len(expected) - 1]


def any_beyond(differences: Sequence[Difference], floor: float) -> bool:
    """Whether a difference is larger than `floor`. One that has no size, such as a wrong shape, is."""
    return any(difference.error is None or difference.error > floor for difference in differences)


def stated_bounds(spec: CaseSpec, result: Result, blobs: Blobs) -> tuple[float, float] | None:
    """Return the atol and rtol by which the first wrong output was judged, if any."""
    if not result.verdict.differences:
        return None
    tolerance = settings_for(spec.case, spec.tolerance, blobs).tolerance
    rule = tolerance.rule(result.verdict.differences[0].output)
    if not rule.has_bounds:
        return None
    return rule.atol or 0.0, rule.rtol or 0.0


def _draws_hide(fault: Result, result: Result) -> bool:
    """Whether the fault shows only on the golden's random draws, which `result` does not share."""
    unseen = {each.output for each in result.verdict.unchecked}.intersection(fault.verdict.seeded)
    differences = fault.verdict.differences
    if not unseen or not differences:
        return False
    return all(each.output in unseen and each.kind not in _SHOWN_BY_ANY_DRAWS for each in differences)


def _are_far_smaller(differences: Sequence[Difference], faults: Sequence[Difference]) -> bool:
    errors = {(fault.data_set, fault.output): fault.error or math.inf for fault in faults}
    for difference in differences:
        fault_error = errors.get((difference.data_set, difference.output), math.inf)
        if (difference.error or 0.0) * _FAR_SMALLER >= fault_error:
            return False
    return True


def _signature(outcome: Outcome) -> tuple[str, str, str]:
    """Return a failure without the names and numbers that change as a model shrinks."""
    if outcome.state == "timeout":
        return outcome.state, outcome.reason, ""
    return outcome.state, outcome.reason, without_particulars(outcome.detail)


def without_particulars(message: str) -> str:
    """Return a runtime's message without its quoted names, its shapes and its numbers."""
    message = re.sub(r"'[^']*'|\"[^\"]*\"|\{[^}]*\}|0x\w+|\d+(\.\d+)?", "", message)
    return _FAILED_INSIDE.sub("", message)
