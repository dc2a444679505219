"""How each result of a run is shown: its tone, its label, and what the matrix or a qualification adds."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from onnx_matrix.cases.suites import operator_of
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import Result, Run
from onnx_matrix.reports.document import Tone
from onnx_matrix.reports.text import fold_names

if TYPE_CHECKING:
    from onnx_matrix.qualification import Change

_BY_URGENCY: tuple[Tone, ...] = ("bad", "unknown", "known", "quiet", "good")
_DECIDING_CHANGES: dict[str, Tone] = {"regressed": "bad", "unsettled": "unknown"}
# In a qualification only a change decides: what the baseline already got wrong does not.
_UNDECIDING_STATUSES: dict[str, Tone] = {"pass": "good", "unavailable": "unknown", "inconclusive": "quiet"}


class ResultView:
    """A run as its reports show it. `changes` and `baselines` are given for the run of a qualification."""

    def __init__(
        self, run: Run, changes: "Iterable[Change] | None" = None, baselines: Mapping[str, str] | None = None
    ) -> None:
        self.run = run
        self.baselines = baselines or {}
        """For each candidate's cell, the baseline's on that platform."""
        self.specs: Mapping[str, CaseSpec] = {spec.case.name: spec for spec in run.plan.subjects}
        self.is_qualification = changes is not None
        self._changes = {(change.case, change.cell): change for change in changes or ()}
        self._cell_names = {cell: str(cell) for cell in run.plan.cells}

    def change_kind(self, result: Result) -> str:
        """Return how a qualification found this result changed, or nothing."""
        change = self._change(result)
        return change.change if change else ""

    def _change(self, result: Result) -> "Change | None":
        if not self._changes:
            return None
        return self._changes.get((result.case, self._cell_names[result.cell]))

    def tone(self, result: Result) -> Tone:
        if tone := _DECIDING_CHANGES.get(self.change_kind(result)):
            return tone
        if self.change_kind(result) == "waived":
            return "known"
        if result.is_golden or result.excused:
            return "quiet"
        if self.is_qualification:
            return _UNDECIDING_STATUSES.get(result.status, "known")
        if result.expected:
            return "good" if result.status == "pass" else "known"
        return "bad" if result.is_finding else "unknown"

    def label(self, result: Result) -> str:
        """Return the status in words, and what makes it count for more or less."""
        word = "the golden itself" if result.is_golden else status_word(result)
        kind = self.change_kind(result)
        if kind and kind != "within-tolerance":
            return f"{word}, {change_word(kind)}"
        if result.excused:
            return f"{word}, optional"
        if self.expects_failure(result):
            return f"{word}, as expected" if result.expected else f"{word}, not as expected"
        return word

    def expects_failure(self, result: Result) -> bool:
        """Whether the matrix expects something other than a pass here, and that counts."""
        if self.is_qualification or result.excused or result.is_golden:
            return False
        return result.expectation is not None and result.expectation.status != "pass"

    def remark(self, result: Result) -> str:
        """Return the sentences that the matrix or a qualification adds to the verdict's own."""
        if change := self._change(result):
            return change.detail.replace(result.verdict.detail, "").strip()
        if self.expects_failure(result):
            return expectation_remark(result).rstrip(".") + "."
        return ""

    def rerun_command(self, result: Result) -> str:
        return self.specs[result.case].command("run", "--on", result.cell, *self.rerun_flags())

    def rerun_flags(self) -> list[str]:
        return ["--fresh", *self.repeat_flags()]

    def repeat_flags(self) -> list[str]:
        """Return the run's --repeat, without which a fault that comes and goes may not show."""
        repeat = self.run.plan.repeat
        return ["--repeat", str(repeat)] if repeat > 1 else []

    def tally(self) -> list[tuple[str, int]]:
        """Count the results by their label, the commonest first."""
        return Counter(map(self.label, self.run.results)).most_common()


def status_word(result: Result) -> str:
    if result.verdict.unwitnessed:
        return "pass (runtime alone)"
    return "not run" if result.status == "unavailable" else result.status


def change_word(kind: str) -> str:
    return kind.replace("-", " ")


def expectation_remark(result: Result) -> str:
    """Say what the matrix's `expect` has for this result, if anything."""
    expectation = result.expectation
    if expectation is None or result.excused:
        return ""
    if result.expected:
        return f"Expected: {expectation.why}" if expectation.why else "Expected."
    why = f" ({expectation.why})" if expectation.why else ""
    return f"The matrix expects {expectation.status} here{why}."


def urgency(tone: Tone) -> int:
    """Give a key that sorts the most urgent tone first."""
    return _BY_URGENCY.index(tone)


def worst(tones: Iterable[Tone]) -> Tone:
    return min(tones, key=urgency, default="quiet")


def operator_name(spec: CaseSpec) -> str:
    """Return the operator that a node test is for, or else the first few of the model's."""
    return operator_of(spec.case.source) or fold_names(spec.case.model.ops) or "(none)"
