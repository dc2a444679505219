"""What became of one case on one platform, over all its runs, and which outputs that is due to."""

from collections.abc import Collection
from dataclasses import replace

from onnx_matrix.cases.suites import operator_of
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import Result, judge_case
from onnx_matrix.judging import Evidence, Unchecked
from onnx_matrix.judging.comparison import compare
from onnx_matrix.judging.settings import settings_for
from onnx_matrix.qualification.baseline import as_golden, compare_results
from onnx_matrix.qualification.candidates import BLOCKING, Change, Kind
from onnx_matrix.qualification.changes import ResultPair, classify
from onnx_matrix.record import Record
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Rule


class Trial(Record):
    """The baseline's and the candidate's result for one case on one platform, and what judged them."""

    spec: CaseSpec
    evidence: Evidence
    before: Result
    after: Result
    blobs: Blobs

    @property
    def outputs(self) -> list[str]:
        return [port.name for port in self.spec.case.model.outputs]

    def change(self) -> Change:
        """Return what became of the case."""
        pair = compare_results(self.spec, self.evidence, self.before, self.after, self.blobs)
        kind, detail = classify(pair)
        if kind not in BLOCKING and (in_repeat := self._worse_repeat()):
            kind, detail = in_repeat
        return Change(
            case=self.spec.case.name,
            cell=str(self.after.cell),
            baseline=str(self.before.cell),
            change=kind,
            before=self.before.status,
            after=self.after.status,
            detail=detail,
            operator=operator_of(self.spec.case.source) or "",
            not_compared=self._not_compared(pair, kind),
        )

    def without(self, outputs: Collection[str]) -> "Trial":
        """Return the trial judged again with these outputs ignored."""
        if not outputs:
            return self
        rules = self.spec.tolerance.outputs | dict.fromkeys(outputs, Rule(ignore=True))
        spec = replace(self.spec, tolerance=replace(self.spec.tolerance, outputs=rules))
        runs = {side.cell: [side.outcome, *side.repeats] for side in (self.before, self.after)}
        before, after = judge_case(spec, self.evidence, runs, self.blobs)
        return replace(self, spec=spec, before=before, after=after)

    def failures(self) -> set[str]:
        """Return the statuses that a waiver must accept. Whatever concerns outputs is a `mismatch`."""
        failures: set[str] = set()
        for outcome in (self.after.outcome, *self.after.repeats):
            if outcome.state != "ok":
                failures.add(outcome.state)
        if self.before.status == "unavailable":
            failures.add("unavailable")
        if not failures:
            return {"mismatch"}
        for run in self._distinct_runs(self.after):
            if self._has_wrong_outputs(run):
                failures.add("mismatch")
        return failures

    def _has_wrong_outputs(self, run: Result) -> bool:
        """Whether a run's outputs do not pass, or, if it failed later, are not the baseline's up to then."""
        if run.outcome.state == "ok":
            return run.status != "pass"
        count = min(len(run.outcome.outputs), len(self.before.outcome.outputs))
        baseline = as_golden(self.spec, self.before)
        settings = settings_for(self.spec.case, self.spec.tolerance, self.blobs, baseline)
        settings = settings.for_outcome(run.outcome)
        settings = replace(settings, looks=False, measurements=self.evidence.measurements)
        comparison = compare(run.outcome.outputs[:count], self.before.outcome.outputs[:count], settings)
        return bool(comparison.differences)

    def _not_compared(self, pair: ResultPair, kind: Kind) -> tuple[Unchecked, ...]:
        if pair.drift:
            return pair.drift.unchecked
        unchecked = self.after.verdict.unchecked
        is_cut_short = self.after.status == "mismatch" and self.after.outcome.state != "ok"
        if kind != "still-failing" or not is_cut_short:
            return unchecked
        # A rollout that goes wrong and then raises is a mismatch, whose later steps were never run.
        from onnx_matrix.judging import rollouts

        failed_step = self.spec.case.data_sets[len(self.after.outcome.outputs)]
        return rollouts.with_unchecked(unchecked, self.outputs, f"not run from {failed_step.name} on")

    def _worse_repeat(self) -> tuple[Kind, str] | None:
        """Return the change in a repeat of the candidate that blocks beside every run of the baseline."""
        if not self.after.repeats:
            return None
        baselines = self._distinct_runs(self.before)
        for repeat in self._distinct_runs(self.after)[1:]:
            changes = []
            for baseline in baselines:
                pair = compare_results(self.spec, self.evidence, baseline, repeat, self.blobs)
                changes.append(classify(pair))
            if all(kind in BLOCKING for kind, _ in changes):
                kind, detail = changes[0]
                return kind, f"In a repeat: {detail}"
        return None

    def _distinct_runs(self, result: Result) -> list[Result]:
        """Judge each of a result's distinct runs alone, the first one first."""
        outcomes = [result.outcome]
        for repeat in result.repeats:
            if not any((repeat.state, repeat.runs) == (known.state, known.runs) for known in outcomes):
                outcomes.append(repeat)
        runs = []
        for outcome in outcomes:
            runs += judge_case(self.spec, self.evidence, {result.cell: [outcome]}, self.blobs)
        return runs


class CaseChange(Record):
    """A change, with the trials that show it: the first, and a fresh one that also blocks."""

    change: Change
    trials: tuple[Trial, ...]

    @property
    def outputs(self) -> list[str]:
        return self.trials[0].outputs

    def failures(self) -> set[str]:
        """Return the statuses that a waiver must accept, in any of the trials."""
        return set().union(*(trial.failures() for trial in self.trials))

    def blocking_without(self, outputs: Collection[str]) -> Change | None:
        """Return the change as far as it still blocks with these outputs left out, or None."""
        if self.change.change not in BLOCKING:
            return None
        if not outputs:
            return self.change
        changes = [trial.without(outputs).change() for trial in self.trials]
        blocking = [change for change in changes if change.change in BLOCKING]
        if not blocking:
            return None
        is_confirmed = all(change.change == "regressed" for change in (self.change, *changes))
        kind: Kind = "regressed" if is_confirmed else "unsettled"
        return replace(self.change, change=kind, detail=blocking[0].detail)

    def blocking_in(self, outputs: Collection[str]) -> Change | None:
        """Return the change as far as these outputs alone make it block, or None."""
        return self.blocking_without([name for name in self.outputs if name not in outputs])
