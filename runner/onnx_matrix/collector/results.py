"""A judged run, and the exit code that it earns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from onnx_matrix import runtimes
from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import CaseSpec, Plan
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import FAILING, Evidence, Status, Verdict, blame, independence, second_runs
from onnx_matrix.judging.judge import Judge
from onnx_matrix.matrix import Expectation
from onnx_matrix.reasons import ABSENT_HARDWARE, Reason
from onnx_matrix.runtimes import threads
from onnx_matrix.storage import Blobs, cached_blobs


@dataclass(frozen=True, slots=True)
class Result:
    case: str
    cell: Cell
    outcome: Outcome
    verdict: Verdict
    is_golden: bool = False
    """The cell is the case's golden, so its verdict says nothing."""
    expectation: Expectation | None = None
    excused: bool = False
    """An optional cell whose hardware is absent."""
    repeats: tuple[Outcome, ...] = ()
    """Further runs of the cell."""
    blobs: Blobs | None = field(default=None, compare=False, repr=False)
    """Holds the outcome's tensors."""

    @property
    def outputs(self) -> list[dict[str, Any]]:
        """For each data set that the cell finished, its arrays by name. They are read on each access."""
        from onnx_matrix.cases.rollouts.wholes import load_whole  # it needs numpy

        blobs = self.blobs or cached_blobs()
        loaded = []
        steps = self.outcome.outputs
        for step, values in enumerate(steps):
            loaded.append({name: load_whole(steps, step, name, blobs) for name in values})
        return loaded

    @property
    def status(self) -> Status:
        return self.verdict.status

    @property
    def expected(self) -> bool:
        if self.verdict.reason == Reason.NOT_RUN:  # no `expect` stands for an outcome that is missing
            return False
        if self.verdict.other_failures:  # an `expect` names one status
            return False
        wanted = self.expectation.status if self.expectation else "pass"
        return self.excused or self.status == wanted

    @property
    def is_finding(self) -> bool:
        if self.expected or self.verdict.reason == Reason.NOT_RUN:
            return False
        return self.status in FAILING or self.expectation is not None


@dataclass(frozen=True)
class Run:
    plan: Plan
    results: tuple[Result, ...]
    golden_cells: tuple[Result, ...]
    """Cells that were asked for and are themselves the golden. They are not results."""
    evidence: Mapping[str, Evidence]
    blobs: Blobs
    """Holds every tensor that the plan, the outcomes and the evidence name."""
    folder: Path | None = None
    is_part: bool = False
    """One cell or shard of a matrix, for `collect` to merge."""
    notes: tuple[str, ...] = ()
    """What `collect` was given and left out."""

    @property
    def compared(self) -> int:
        return sum(result.status == "pass" or result.status in FAILING for result in self.results)

    @property
    def is_blank(self) -> bool:
        """Whether no outputs were set against a golden at all, not even inconclusively."""
        return not self.compared and not any(result.verdict.differences for result in self.results)

    @property
    def exit_code(self) -> int:
        """1 for a finding; 3 if anything is unsettled, or nothing was compared; otherwise 0."""
        if any(result.is_finding for result in self.results):
            return 1
        if not all(result.expected for result in self.results):
            return 3
        # A part may hold only optional cells; `collect` decides whether the whole compared anything.
        return 0 if self.compared or self.is_part else 3

    def subject(self, case: str) -> CaseSpec:
        return next(spec for spec in self.plan.subjects if spec.case.name == case)


def judge_case(
    spec: CaseSpec, evidence: Evidence, runs: Mapping[Cell, Sequence[Outcome]], blobs: Blobs
) -> list[Result]:
    """Return one case's result on each cell. `runs` has each cell's outcome, then its repeats."""
    judge = Judge(spec.case, evidence, spec.tolerance, blobs)
    itself = evidence.golden.itself
    drawn_by = evidence.golden.drawn_by
    results: list[Result] = []
    for cell, outcomes in runs.items():
        first, *repeats = [_with_worse_last_run(judge, outcome) for outcome in outcomes]
        own_draws = drawn_by is not None and runtimes.same_cell(cell, drawn_by)
        verdict = judge.verdict(first, repeats, own_draws=own_draws)
        if evidence.contradictions and (cause := evidence.contradictions.get(str(cell))):
            verdict = blame.reconsider(verdict, cause)
        if _may_settle_dispute(cell, verdict, evidence):
            verdict = _as_third_witness(spec, evidence, [first, *repeats], blobs) or verdict
        verdict = independence.marked(verdict, evidence.golden, cell.runtime)
        if verdict.status == "pass" and (remark := threads.remark_on_pass(cell, first.ran)):
            verdict = replace(verdict, detail=f"{verdict.detail} {remark}".strip())
        if results and results[-1].verdict == verdict:
            verdict = results[-1].verdict  # one object serves both, in a run of many thousand results
        # A golden that does not agree with itself is worth reporting.
        steady = verdict.status == "pass" or verdict.reason == Reason.NOTHING_COMPARED
        is_golden = steady and itself is not None and runtimes.same_cell(cell, itself)
        results.append(
            Result(spec.case.name, cell, first, verdict, is_golden, repeats=tuple(repeats), blobs=blobs)
        )
    return results


def _with_worse_last_run(judge: Judge, outcome: Outcome) -> Outcome:
    """Return the outcome with the worse of two runs on its last inputs, where they differ."""
    if outcome.further_run is None:
        return outcome

    def gravity(variant: Outcome) -> tuple[bool, bool, bool]:
        verdict = judge.verdict(variant)
        return verdict.status in FAILING, verdict.status != "pass", not verdict.identical

    return max(second_runs.last_runs(outcome), key=gravity)


def _may_settle_dispute(cell: Cell, verdict: Verdict, evidence: Evidence) -> bool:
    """Whether the cell would be a second, unrelated source for what a specification says."""
    if verdict.reason != Reason.GOLDEN_DISPUTED:
        return False
    return evidence.golden.follows_specification and cell.runtime != "reference"


def _as_third_witness(
    spec: CaseSpec, evidence: Evidence, runs: Sequence[Outcome], blobs: Blobs
) -> Verdict | None:
    """Return a pass if the runs agree with the side of a dispute that follows the specification."""
    golden = evidence.golden
    assert golden.rival
    judge = Judge(spec.case, replace(evidence, golden=replace(golden, rival=None)), spec.tolerance, blobs)
    verdict = judge.verdict(runs[0], runs[1:])
    if verdict.status != "pass":
        return None
    remark = f"It gives what the specification does, and {golden.rival.label} does not."
    return replace(verdict, detail=f"{verdict.detail} {remark}".strip())


def make_run(
    plan: Plan,
    unmarked: Iterable[Result],
    evidence: Mapping[str, Evidence],
    blobs: Blobs,
    folder: Path | None,
) -> Run:
    """Make a run of the results, each marked with what `expect` and `optional` say of it."""
    optional = set(plan.optional)
    expected = expectations(plan.expect, plan.cells)
    results: list[Result] = []
    golden_cells: list[Result] = []
    for result in unmarked:
        expectation = expected.get((result.case, result.cell)) if expected else None
        excused = result.verdict.reason in ABSENT_HARDWARE and result.cell in optional
        if expectation:
            result = replace(result, expectation=expectation)
        if excused:
            result = replace(result, excused=True)
        if result.is_golden:
            golden_cells.append(result)
        else:
            results.append(result)
    return Run(plan, tuple(results), tuple(golden_cells), evidence, blobs, folder)


def expectations(expect: Iterable[Expectation], cells: Sequence[Cell]) -> dict[tuple[str, Cell], Expectation]:
    """Return the `expect` that applies to each case on these cells. Where several do, the last one wins."""
    expected = {}
    for expectation in expect:
        for cell in filter(expectation.cells.matches, cells):
            for case in expectation.cases:
                expected[case, cell] = expectation
    return expected
