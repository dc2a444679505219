"""Adds to a qualification how fast and how large each candidate is, and decides again."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.results import Result, Run
from onnx_matrix.execution.speed import Comparison, Ratio, SpeedRequest, Unmeasured
from onnx_matrix.execution.speed.records import nothing_measured
from onnx_matrix.matrix.waivers import Policy, Waiver
from onnx_matrix.qualification.candidates import (
    Candidate,
    Decision,
    Gap,
    Kind,
    Proposal,
    Qualification,
    Timed,
    Waived,
)
from onnx_matrix.qualification.gaps import STRICTLY
from onnx_matrix.qualification.upgrades import Upgrade
from onnx_matrix.qualification.waiver_list import WaiverList
from onnx_matrix.reasons import Reason
from onnx_matrix.tolerance import SpeedMeasure

_BLOCKS_AS: dict[str, Kind] = {"worse": "regressed", "unsettled": "unsettled"}


def with_speed(
    qualification: Qualification,
    upgrades: Sequence[Upgrade],
    run: Run,
    checker: Checker,
    waivers: WaiverList,
    policy: Policy,
) -> Qualification:
    """Measure each case that a candidate runs against the baseline, with the policy's limits."""
    assert policy.speed
    results = {(result.case, result.cell): result for result in (*run.results, *run.golden_cells)}
    candidates = []
    for upgrade, candidate in zip(upgrades, qualification.candidates, strict=True):
        findings = _Findings(waivers, policy.strict, _not_shown_right(candidate))
        for cell_pair in upgrade.cell_pairs:
            if cell_pair.absent:
                continue
            for spec in run.plan.subjects:
                before = results[spec.case.name, cell_pair.before]
                after = results[spec.case.name, cell_pair.after]
                if after.outcome.state != "ok" or before.status == "unavailable":
                    continue  # a regression or a gap says so already
                request = SpeedRequest.of(spec.case, before.cell, after.cell, policy.speed)
                findings.add(_compare(request, before, checker), before, after)
        candidates.append(_decide_again(candidate, findings))
    return replace(qualification, candidates=tuple(candidates), unused_waivers=waivers.unused())


def _compare(request: SpeedRequest, before: Result, checker: Checker) -> Comparison:
    if before.outcome.state != "ok":
        return nothing_measured(request, "The baseline does not run it.")
    checker.progress.say(f"Timing {before.case} on {request.after.cell}")
    return checker.runner.compare_speed(request)


def _not_shown_right(candidate: Candidate) -> set[tuple[str, str]]:
    """Return each case and cell whose outputs are wrong or in doubt."""
    return {(change.case, change.cell) for change in candidate.changes if change.change != "fixed"}


@dataclass
class _Findings:
    """What the measurements of one candidate show, as the waivers leave it."""

    waivers: WaiverList
    strict: bool
    not_shown_right: set[tuple[str, str]]
    rows: list[Timed] = field(default_factory=list)
    waived: list[Waived] = field(default_factory=list)
    proposals: list[Proposal] = field(default_factory=list)
    cases_by_gap: dict[Gap, list[str]] = field(default_factory=dict)

    def add(self, comparison: Comparison, before: Result, after: Result) -> None:
        rows = [self._row(ratio, before, after) for ratio in comparison.ratios]
        self.rows += rows
        if worse := [row.measure for row in rows if row.change == "worse" and not row.waived]:
            self.proposals.append(Proposal(after.case, str(after.cell), measure=tuple(worse)))
        measures_by_gap: dict[Gap, list[SpeedMeasure]] = {}
        for unmeasured in comparison.unmeasured:
            measures_by_gap.setdefault(self._gap(unmeasured, before, after), []).append(unmeasured.measure)
        for gap, measures in measures_by_gap.items():
            named = replace(gap, detail=f"Not measured: {', '.join(measures)}. {gap.detail}")
            self.cases_by_gap.setdefault(named, []).append(after.case)

    def gaps(self) -> list[Gap]:
        return [replace(gap, cases=tuple(cases)) for gap, cases in self.cases_by_gap.items()]

    def _row(self, ratio: Ratio, before: Result, after: Result) -> Timed:
        cell = str(after.cell)
        accepting = []
        if ratio.change in _BLOCKS_AS:
            accepting = self.waivers.for_speed(after.case, after.cell, ratio.measure)
            detail = f"{ratio.ratio:.2f} times the baseline's {ratio.measure}; the limit is {ratio.limit:g}."
            self._waive(accepting, _BLOCKS_AS[ratio.change], ratio.measure, detail, before, after)
        return Timed(
            case=after.case,
            cell=cell,
            baseline=str(before.cell),
            **vars(ratio),
            waived=bool(accepting),
            doubtful_outputs=(after.case, cell) in self.not_shown_right,
        )

    def _gap(self, unmeasured: Unmeasured, before: Result, after: Result) -> Gap:
        """Return what a measure that gave no ratio leaves open. A failure always rules out a `go`."""
        reason = Reason.TIMING_FAILED if unmeasured.failed else Reason.NOT_TIMED
        gap = Gap(str(after.cell), reason, unmeasured.detail, blocking=unmeasured.failed)
        if accepting := self.waivers.for_speed(
            after.case, after.cell, unmeasured.measure, unmeasured.failure
        ):
            self._waive(accepting, "not-compared", unmeasured.measure, unmeasured.detail, before, after)
            return replace(gap, blocking=False, waived=True)
        if self.strict and not gap.blocking:
            return replace(gap, detail=f"{gap.detail} {STRICTLY}", blocking=True)
        return gap

    def _waive(
        self,
        accepting: Sequence[Waiver],
        kind: Kind,
        measure: SpeedMeasure,
        detail: str,
        before: Result,
        after: Result,
    ) -> None:
        for waiver in accepting:
            self.waivers.mark_used(waiver)
            waived = Waived(
                case=after.case,
                cell=str(after.cell),
                baseline=str(before.cell),
                change=kind,
                before=before.status,
                after=after.status,
                detail=detail,
                why=waiver.why,
                until=waiver.until,
                measure=measure,
            )
            self.waived.append(waived)


def _decide_again(candidate: Candidate, findings: _Findings) -> Candidate:
    gaps = findings.gaps()
    counts = Counter(map(_counted_as, findings.rows))
    return replace(
        candidate,
        decision=_decision(candidate.decision, counts, gaps),
        summary=f"{candidate.summary}; {_summary(counts, gaps)}",
        speed=tuple(findings.rows),
        not_covered=(*candidate.not_covered, *gaps),
        waived=(*candidate.waived, *findings.waived),
        waivers_needed=(*candidate.waivers_needed, *findings.proposals),
    )


def _counted_as(row: Timed) -> str:
    if row.waived:
        return "waived"
    return "no gain" if row.is_no_gain else row.change


def _decision(by_values: Decision, counts: Mapping[str, int], gaps: Sequence[Gap]) -> Decision:
    """Return the decision with speed, which is never better than that by values alone."""
    if by_values == "no-go" or "worse" in counts:
        return "no-go"
    if "unsettled" in counts or any(gap.blocking for gap in gaps):
        return "incomplete"
    return by_values


def _summary(counts: Mapping[str, int], gaps: Sequence[Gap]) -> str:
    words = ("worse", "unsettled", "waived", "better", "no gain", "same")
    phrases = [f"{counts[word]:,} {word}" for word in words if word in counts]
    if not phrases:
        return "speed not measured"
    if gaps:
        phrases.append("not all measured")
    return f"speed: {', '.join(phrases)}"
