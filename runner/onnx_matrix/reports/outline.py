"""What the HTML, JUnit and Markdown reports say of a run, whatever the format."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from onnx_matrix.cases.suites import operator_of
from onnx_matrix.collector import CaseSpec, Result, Run
from onnx_matrix.judging import FAILING
from onnx_matrix.reports.document import Decision, Diagnosis, Table, Tone
from onnx_matrix.reports.failure_groups import Group, distinct_failures, most_telling
from onnx_matrix.reports.text import (
    counted,
    fold_cells,
    fold_names,
    plain_message,
    shorten,
)

_ADVISORY = ("within-noise", "golden-disputed")
_URGENCY: tuple[Tone, ...] = ("bad", "unknown", "known", "quiet", "good")
_CHANGE_TONES: dict[str, Tone] = {"regressed": "bad", "unsettled": "unknown"}
# In a qualification only a change decides: what the baseline already got wrong does not.
_UNDECIDING_TONES: dict[str, Tone] = {"pass": "good", "unavailable": "unknown", "inconclusive": "quiet"}


@dataclass(frozen=True)
class Failure:
    """Results that went wrong in one way."""

    tone: Tone
    label: str
    cases: str
    cells: str
    count: int
    example: Result
    said: str
    command: str
    log_title: str


class Outline:
    def __init__(self, run: Run, diagnosis: Diagnosis | None = None, notice: str = "") -> None:
        self.run = run
        self.diagnosis = diagnosis
        self.subjects = {spec.case.name: spec for spec in run.plan.subjects}
        self.qualifying = diagnosis is not None and diagnosis.command == "qualify"
        self._notice = notice
        self._changes = diagnosis.changes if diagnosis else {}
        self._names = {cell: str(cell) for cell in run.plan.cells} if self._changes else {}

    def change(self, result: Result) -> tuple[str, str]:
        """What a qualification made of this result, and why."""
        key = (result.case, self._names[result.cell]) if self._changes else ("", "")
        return self._changes.get(key, ("", ""))

    def tone(self, result: Result) -> Tone:
        if decided := _CHANGE_TONES.get(self.change(result)[0]):
            return decided
        if result.is_golden or result.excused:
            return "quiet"
        if self.qualifying:
            return _UNDECIDING_TONES.get(result.status, "known")
        if result.expected:
            return "good" if result.status == "pass" else "known"
        return "bad" if result.is_finding else "unknown"

    def label(self, result: Result) -> str:
        word: str = "not run" if result.status == "unavailable" else result.status
        word = "the golden itself" if result.is_golden else word
        change = self.change(result)[0]
        if change and change != "within-tolerance":
            return f"{word}, {change.replace('-', ' ')}"
        if result.excused:
            return f"{word}, optional"
        if self.is_foretold(result):
            return f"{word}, {'as' if result.expected else 'not as'} expected"
        return word

    def is_foretold(self, result: Result) -> bool:
        """The matrix expects something other than a pass here, and that counts."""
        expectation = None if self.qualifying or result.excused or result.is_golden else result.expectation
        return expectation is not None and expectation.status != "pass"

    def remark(self, result: Result) -> str:
        """What the matrix or a qualification adds to the verdict's own words."""
        if self.qualifying:
            return self.change(result)[1].replace(result.verdict.detail, "").strip()
        if result.expectation is None or not self.is_foretold(result):
            return ""
        why = f": {result.expectation.why.rstrip('.')}." if result.expectation.why else "."
        return (
            f"Expected{why}"
            if result.expected
            else f"The matrix expects {result.expectation.status} here{why}"
        )

    def rerun(self, result: Result) -> str:
        return self.subjects[result.case].command("run", "--on", result.cell, "--fresh")

    def decision(self) -> Decision:
        if self.diagnosis:
            return self.diagnosis.decision
        run = self.run
        if run.exit_code == 1:
            findings = [result for result in run.results if result.is_finding]
            cases = fold_names(list(dict.fromkeys(result.case for result in findings)))
            return Decision("bad", counted(len(findings), "finding"), (f"In {cases}.",))
        if run.is_blank:
            return Decision("unknown", "Nothing was compared", ("No result could be set against a golden.",))
        if run.exit_code:
            unchecked = counted(sum(not result.expected for result in run.results), "result")
            return Decision("unknown", "Incomplete", (f"No finding, but {unchecked} could not be checked.",))
        tones = Counter(map(self.tone, run.results))
        said = {
            "known": "did not pass, as the matrix expects",
            "quiet": "on optional cells could not be run",
        }
        notes = [f"{counted(tones[t], 'result')} {said[t]}." for t in _URGENCY if t in said and tones[t]]
        return Decision("good", "All as expected", (" ".join(notes),) if notes else ())

    def scope(self) -> str:
        plan = self.run.plan
        results = counted(len(self.run.results), "result")
        return f"{results} of {counted(len(plan.subjects), 'case')} on {counted(len(plan.cells), 'cell')}"

    def tally(self) -> list[tuple[str, int]]:
        return Counter(map(self.label, self.run.results)).most_common()

    def failures(self, most: int) -> tuple[list[Failure], int]:
        """The most urgent distinct failures, and how many more there are."""
        if self.qualifying:  # its tables of changes say it
            return [], 0
        groups = distinct_failures(self.run.results)
        failures = [self._failure(group) for group in most_telling(groups, most)]
        return sorted(failures, key=lambda failure: urgency(failure.tone)), len(groups) - len(failures)

    def _failure(self, group: Group) -> Failure:
        example = group.example
        explainable = example.status in FAILING or example.verdict.reason in _ADVISORY
        return Failure(
            self.tone(example),
            self.label(example),
            fold_names(group.cases),
            fold_names(fold_cells((result.cell for result in group.results), self.run.plan.cells), 4),
            len(group.results),
            example,
            f"{self.remark(example)} {group.attribution}{brief(example.verdict.detail)}".strip(),
            self.subjects[example.case].command("explain", "--on", example.cell) if explainable else "",
            "Log" if group.shares_log else f"Log of {example.cell}",
        )

    def warnings(self) -> list[str]:
        """Doubts about the goldens, which a reader of passes would otherwise never meet."""
        said: dict[str, list[str]] = {}
        for name, evidence in self.run.evidence.items():
            for warning in evidence.golden.warnings:
                said.setdefault(warning, []).append(name)
        doubts = [f"{fold_names(cases)}: {warning}" for warning, cases in said.items()]
        return [self._notice, *doubts] if self._notice else doubts

    def by_operator(self) -> Table | None:
        """For ONNX's node tests: one row an operator, the most urgent first."""
        if self.diagnosis:
            return self.diagnosis.operators
        if not any(map(_is_node_test, self.run.plan.subjects)):
            return None
        operators = {name: operator(spec) for name, spec in self.subjects.items()}
        grouped: dict[str, list[Result]] = {}
        for result in self.run.results:
            grouped.setdefault(operators[result.case], []).append(result)
        tones = {name: worst(map(self.tone, results)) for name, results in grouped.items()}
        names = sorted(grouped, key=lambda name: (urgency(tones[name]), name.lower()))
        return Table(
            ("Operator", "Cases", "Pass", "Failing", "Not checked", "Fails on"),
            tuple((name, *self._operator_row(grouped[name])) for name in names),
            tuple(tones[name] for name in names),
        )

    def _operator_row(self, results: list[Result]) -> tuple[str, ...]:
        failing = [result.cell for result in results if result.status in FAILING]
        passed = sum(result.status == "pass" for result in results)
        counts = len({r.case for r in results}), passed, len(failing), len(results) - passed - len(failing)
        cells = fold_names(fold_cells(failing, self.run.plan.cells)) if failing else ""
        return *(f"{count:,}" for count in counts), cells


def brief(detail: str) -> str:
    """For a list or a table. The result's own page, and JUnit, have the runtime's exact words."""
    return shorten(plain_message(shorten(detail, 4000)), 500)


def urgency(tone: Tone) -> int:
    return _URGENCY.index(tone)


def worst(tones: Iterable[Tone]) -> Tone:
    return min(tones, key=urgency, default="quiet")


def operator(spec: CaseSpec) -> str:
    return operator_of(spec.case.source) or fold_names(spec.case.model.ops) or "(none)"


def _is_node_test(spec: CaseSpec) -> bool:
    """By its path, as the suite itself may be absent from the machine that makes the report."""
    return spec.case.source.replace("\\", "/").split("/")[-3:-2] == ["suites"]
