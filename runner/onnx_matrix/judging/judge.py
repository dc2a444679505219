"""From outcomes to one verdict. Nothing that was not checked is a pass, and noise never makes one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from onnx_matrix.cases import Case
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import advice, blanks, coverage, metrics, regions, second_runs, sentences
from onnx_matrix.judging.comparison import RANDOM, Comparison, compare
from onnx_matrix.judging.repeats import combine_runs
from onnx_matrix.judging.settings import CompareSettings, settings_for
from onnx_matrix.judging.verdict import (
    FAILING,
    Difference,
    Evidence,
    Golden,
    Noise,
    Status,
    Verdict,
)
from onnx_matrix.reasons import Reason
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Tolerance

# Honest differences of 1.2 times the measured noise have been seen.
NOISE_FACTOR = 2
_MAX_DIFFERENCES = 20


class Judge:
    """Judges one case. Cells that gave the same outputs are compared once."""

    def __init__(self, case: Case, evidence: Evidence, tolerance: Tolerance, blobs: Blobs) -> None:
        self._case = case
        self._evidence = evidence
        settings = settings_for(case, tolerance, blobs, evidence.golden)
        self._settings = replace(settings, measurements=evidence.measurements)
        self._by_outputs: dict[object, Verdict] = {}
        self._tolerance = tolerance

    def verdict(
        self, outcome: Outcome, repeats: Sequence[Outcome] = (), *, own_draws: bool = False
    ) -> Verdict:
        """Judge a cell's outcome, together with its further runs if it had any.

        `own_draws` says that the golden's random outputs came from this cell.
        """
        runs = [outcome, *repeats]
        verdicts = [self._judge_run(run, own_draws) for run in runs]
        if not repeats:
            return verdicts[0]
        first, *others = map(self._repeatable_part, runs, verdicts)
        return verdicts[0] if all(other == first for other in others) else combine_runs(verdicts)

    def _repeatable_part(self, outcome: Outcome, verdict: Verdict) -> object:
        """Return what ought to be the same in every run, which the values of unshared draws need not be."""
        random = {each.output for each in verdict.unchecked if each.why == RANDOM}
        data_sets = []
        for outputs in outcome.runs:
            names = [name for name in outputs if not self._settings.tolerance.rule(name).ignore]
            data_sets.append({name: None if name in random else outputs[name] for name in names})
        return outcome.state, verdict.status, data_sets

    def _judge_run(self, outcome: Outcome, own_draws: bool) -> Verdict:
        """Judge all that one session did."""
        if outcome.state != "ok" and outcome.failed_in_second_run(self._case):
            detail = f"In the session's second run, on inputs that its first had run: {outcome.detail}"
            return Verdict(outcome.state, outcome.reason, detail, in_second_run=True)
        first = self._judge_data_sets(outcome, own_draws)
        if outcome.state != "ok" or first.status in FAILING or self._evidence.golden.witness is None:
            return first
        if not second_runs.is_distinct(self._case, outcome):
            return first
        judge = self._judge_of_second_runs
        if first.regions:
            # The regions have shown what the first run is worth, and its roundings are not the golden's.
            judge = self._judge_by(second_runs.own_first_run(outcome, self._evidence.golden))
        second = judge._judge_data_sets(second_runs.second_alone(self._case, outcome), own_draws)
        return second_runs.combine(self._case, outcome, first, second)

    @cached_property
    def _judge_of_second_runs(self) -> "Judge":
        return self._judge_by(second_runs.golden_for(self._case, self._evidence.golden))

    def _judge_by(self, golden: Golden) -> "Judge":
        evidence = Evidence(golden, self._evidence.noise, measurements=self._evidence.measurements)
        return Judge(self._case, evidence, self._tolerance, self._settings.blobs)

    def _judge_data_sets(self, outcome: Outcome, own_draws: bool) -> Verdict:
        golden = self._evidence.golden
        if outcome.state in ("error", "crash") and golden.origin == "bad-inputs":
            return Verdict("inconclusive", Reason.BAD_INPUTS, golden.description)
        if outcome.state != "ok":
            # It failed on the first data set that it has no outputs for.
            where = sentences.in_data_set(self._case, len(outcome.outputs))
            failure = Verdict(outcome.state, outcome.reason, where + outcome.detail)
            if self._case.has_steps and outcome.outputs and golden.witness:
                return self._with_finished_steps(failure, outcome, own_draws)
            return failure
        if golden.witness is None:
            return Verdict("inconclusive", Reason.GOLDEN_MISSING, golden.description)
        precision = outcome.ran.get("precision", "")
        values = tuple(tuple(outputs.items()) for outputs in outcome.outputs)
        machine = outcome.ran.get("machine")
        key = (precision, machine, outcome.generator, own_draws, outcome.ends_in_further_run, values)
        if key not in self._by_outputs:
            settings = replace(self._settings.for_outcome(outcome), own_draws=own_draws)
            self._by_outputs[key] = self._judge_outputs(outcome, settings)
        return self._by_outputs[key]

    def _with_finished_steps(self, failure: Verdict, outcome: Outcome, own_draws: bool) -> Verdict:
        """Return the verdict on a rollout that ended early, and may have gone wrong before that."""
        from onnx_matrix.judging import rollouts

        golden, finished = rollouts.up_to_failure(self._evidence.golden, outcome)
        earlier = self._judge_by(golden)._judge_data_sets(finished, own_draws)
        return rollouts.with_earlier_steps(failure, earlier)

    def _judge_outputs(self, outcome: Outcome, settings: CompareSettings) -> Verdict:
        comparisons = []
        for side in self._evidence.golden.sides:
            against_side = replace(settings, golden_generator=side.generator)
            comparisons.append(compare(outcome.outputs, side.outputs, against_side))
        verdict = self._judge_comparisons(outcome, comparisons, settings)
        if verdict.status == "pass" and self._case.has_steps:
            from onnx_matrix.judging import rollouts

            verdict = rollouts.unless_blank(verdict, self._case, self._evidence.golden, settings)
        return metrics.reconsider(verdict, [comparison.metrics for comparison in comparisons], self._case)

    def _judge_comparisons(
        self, outcome: Outcome, comparisons: list[Comparison], settings: CompareSettings
    ) -> Verdict:
        golden = self._evidence.golden
        assert golden.witness
        with_witness = comparisons[0]
        blank = blanks.blank_outputs(self._case, golden.witness.outputs, settings.blobs)
        unchecked = coverage.unchecked_outputs(with_witness, blank)
        seeded = coverage.seeded_outputs(settings, with_witness, unchecked)
        if any(comparison.differences for comparison in comparisons):
            verdict = self._with_regions(self._judge_differences(comparisons), comparisons, outcome)
            if verdict.status == "pass":
                verdict = replace(
                    verdict, detail=f"{coverage.note(unchecked, seeded)} {verdict.detail}".strip()
                )
            elif verdict.status == "mismatch":
                remark = sentences.on_order_of_runs(
                    self._case, with_witness.differences or verdict.differences, outcome.ends_in_further_run
                )
                verdict = replace(verdict, detail=f"{verdict.detail} {remark}".strip())
            return replace(verdict, unchecked=unchecked, seeded=seeded)
        note = coverage.unchecked_note(unchecked)
        compared_by_value = with_witness.compared - blank.keys()
        if not compared_by_value:
            if coverage.lacks_real_inputs(unchecked):
                note += " Give real inputs with --inputs, or set --range."
            detail = note or "There are no outputs."
            return Verdict("inconclusive", Reason.NOTHING_COMPARED, detail, unchecked=unchecked)
        largest = max((error for errors in with_witness.errors for error in errors.values()), default=0.0)
        identical = outcome.outputs == golden.witness.outputs
        detail = coverage.note(unchecked, seeded)
        return Verdict("pass", "", detail, identical, largest=largest, unchecked=unchecked, seeded=seeded)

    def _judge_differences(self, comparisons: list[Comparison]) -> Verdict:
        """Tell a mismatch from a side taken in a dispute, and from noise.

        An output is wrong only if it is beyond the noise against both the witness and its rival.
        Where there is no rival, the witness stands for both.
        """
        against_witness = self._beyond_noise(comparisons[0])
        against_rival = self._beyond_noise(comparisons[-1])
        wrong_by_rival = {(each.data_set, each.output) for each in against_rival}
        wrong = [each for each in against_witness if (each.data_set, each.output) in wrong_by_rival]
        if wrong:
            return self._verdict_on("mismatch", wrong[0].kind, wrong)
        if against_witness or against_rival:
            return self._verdict_in_dispute(against_witness, against_rival)
        differences = comparisons[0].differences or comparisons[-1].differences
        largest_first = sorted(differences, key=lambda each: -(each.error or 0))
        offer = advice.on_noise(comparisons, self._settings)
        return self._verdict_on("inconclusive", Reason.WITHIN_NOISE, largest_first, offer)

    def _with_regions(self, verdict: Verdict, comparisons: list[Comparison], outcome: Outcome) -> Verdict:
        """Return the verdict as the outcome's regions leave it, if they were checked."""
        checks = self._evidence.regions
        check = checks.get(regions.key(self._evidence.golden, outcome)) if checks else None
        if check is None:
            return verdict
        differences = [each for comparison in comparisons for each in comparison.differences]
        return regions.reconsider(verdict, differences, check, self._case, self._settings)

    def _beyond_noise(self, comparison: Comparison) -> list[Difference]:
        return [each for each in comparison.differences if not within_noise(each, self._evidence.noise)]

    def _verdict_in_dispute(
        self, against_witness: list[Difference], against_rival: list[Difference]
    ) -> Verdict:
        golden = self._evidence.golden
        assert golden.witness and golden.rival
        if against_witness:
            differences = against_witness
            detail = sentences.side_taken(self._case, differences[0], golden.rival, golden.witness)
        else:
            differences = against_rival
            detail = sentences.side_taken(self._case, differences[0], golden.witness, golden.rival)
        shown = tuple(differences[:_MAX_DIFFERENCES])
        return Verdict("inconclusive", Reason.GOLDEN_DISPUTED, detail, differences=shown)

    def _verdict_on(
        self, status: Status, reason: str, differences: list[Difference], offer: str = ""
    ) -> Verdict:
        """Return a verdict that describes the first of these differences, and counts the others."""
        noise = _noise_at(differences[0], self._evidence.noise)
        detail = f"{sentences.describe_differences(self._case, differences, noise)} {offer}".strip()
        shown = tuple(differences[:_MAX_DIFFERENCES])
        return Verdict(status, reason, detail, differences=shown, noise=noise)


def _noise_at(difference: Difference, noise: Noise | None) -> float | None:
    """Return the noise to expect where the difference is, or None if it was not measured."""
    if not noise:
        return None
    measured = noise[difference.data_set].get(difference.output)
    return None if measured is None else difference.expected_noise(measured)


def within_noise(difference: Difference, noise: Noise | None) -> bool:
    """Whether rounding could explain the difference. It never excuses a shape, a NaN or a stated limit."""
    measured = _noise_at(difference, noise)
    if measured is None or difference.error is None:
        return False
    return difference.error <= NOISE_FACTOR * measured


def needs_noise(verdict: Verdict) -> bool:
    """Whether measuring the model's rounding noise could change or inform this verdict."""
    if verdict.status == "pass" or verdict.wrong_regions:
        return False
    return any(difference.error is not None for difference in verdict.differences)
