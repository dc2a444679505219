"""The comparison of a candidate's result with the baseline's, for one case on one platform."""

from collections.abc import Callable
from dataclasses import replace

from onnx_matrix.cases import Case
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import Result, judge_case
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import FAILING, Evidence, Golden, second_runs
from onnx_matrix.judging.comparison import RANDOM
from onnx_matrix.judging.judge import Judge
from onnx_matrix.qualification.changes import ResultPair
from onnx_matrix.qualification.output_checks import OutputChecks
from onnx_matrix.qualification.region_checks import with_worse_regions
from onnx_matrix.reasons import Reason
from onnx_matrix.storage import Blobs


def compare_results(
    spec: CaseSpec, evidence: Evidence, before: Result, after: Result, blobs: Blobs
) -> ResultPair:
    """Return the two results with all that comparing their outputs shows, ready for `classify`.

    Where a session's second run is not as its first, the first runs and the second runs are compared apart,
    so that a fault in one hides none in the other.
    """
    results = (before, after)
    if not any(second_runs.is_distinct(spec.case, result.outcome) for result in results):
        return _compare_runs(spec, evidence, before, after, blobs)
    first_before = _part(spec, evidence, before, second_runs.first_alone, blobs)
    first_after = _part(spec, evidence, after, second_runs.first_alone, blobs)
    pair = _compare_runs(spec, evidence, first_before, first_after, blobs)
    if not _needs_second_pair(spec, after, pair):
        return replace(pair, second_run_is_fixed=before.verdict.in_second_run and before.status in FAILING)
    golden = second_runs.golden_for(spec.case, evidence.golden)
    again = Evidence(golden, evidence.noise, measurements=evidence.measurements)
    second_before = _part(spec, again, before, second_runs.second_alone, blobs)
    second_after = _part(spec, again, after, second_runs.second_alone, blobs)
    return replace(pair, second=_compare_runs(spec, again, second_before, second_after, blobs))


def _part(
    spec: CaseSpec, evidence: Evidence, result: Result, take: Callable[[Case, Outcome], Outcome], blobs: Blobs
) -> Result:
    """Return the result of one of the session's two runs, which `take` picks from an outcome."""
    outcomes = [take(spec.case, outcome) for outcome in (result.outcome, *result.repeats)]
    return judge_case(spec, evidence, {result.cell: outcomes}, blobs)[0]


def _needs_second_pair(spec: CaseSpec, after: Result, first: ResultPair) -> bool:
    """Whether the candidate's second run may hold something against it that its first does not."""
    if not any(second_runs.is_distinct(spec.case, outcome) for outcome in (after.outcome, *after.repeats)):
        return False
    if after.status != "pass":
        return True
    # Where regions settled the first runs, roundings that flip would count against the second.
    verdicts = (first.before.verdict, first.after.verdict, first.drift)
    has_regions = any(verdict and verdict.regions for verdict in verdicts)
    return bool(after.outcome.second_generator) and not has_regions


def _compare_runs(
    spec: CaseSpec, evidence: Evidence, before: Result, after: Result, blobs: Blobs
) -> ResultPair:
    unnamed = has_no_named_golden(spec)
    can_decide = _golden_can_decide(spec, evidence.golden, after)
    pair = ResultPair(before, after, golden_can_decide=can_decide, golden_is_named=can_decide and not unnamed)
    baseline = as_golden(spec, before)
    if before.outcome.state == after.outcome.state == "ok":
        judge = Judge(spec.case, replace(evidence, golden=baseline), spec.tolerance, blobs)
        pair = replace(pair, drift=judge.verdict(after.outcome))
    if not after.outcome.outputs or before.outcome.outputs == after.outcome.outputs:
        return pair
    checks = OutputChecks(pair, spec, evidence, baseline, blobs)
    # The verdicts are of the whole case, so a fault in one output would hide a new one in another.
    cleared_by_regions = can_decide and after.status == "pass" and after.verdict.regions > 0
    if not cleared_by_regions and (pair.drift is None or (can_decide and before.status != "pass")):
        pair = replace(pair, worsened=checks.find_worse_output(), doubt=checks.find_new_miss())
    if not pair.worsened:
        pair = _with_random_drift(pair)
    pair = with_worse_regions(pair, evidence)
    if pair.worsened or pair.doubt:
        return pair
    doubt = checks.find_move_beyond_limit(by_default_rule=unnamed)
    if not doubt and not cleared_by_regions:
        doubt = checks.find_move_away()
    return replace(pair, doubt=doubt)


def needs_regions(spec: CaseSpec, golden: Golden, before: Result, after: Result) -> bool:
    """Whether an output moved, and only its regions against the baseline can say what that means."""
    if _has_unsettled_draws(before, after):
        return True
    if not any(port.quantised for port in spec.case.model.outputs):
        return False
    if (
        not before.outcome.state == after.outcome.state == "ok"
        or before.outcome.outputs == after.outcome.outputs
    ):
        return False
    if before.status == after.status == "pass":
        return False
    return after.status == "inconclusive" or not _golden_can_decide(spec, golden, after)


def _has_unsettled_draws(before: Result, after: Result) -> bool:
    """Whether the two sides drew alike and differ, and the golden did not pass both on those draws."""
    old, new = before.outcome, after.outcome
    if not old.generator or old.generator != new.generator or old.outputs == new.outputs:
        return False
    for verdict in (before.verdict, after.verdict):
        if verdict.status != "pass" or any(each.why == RANDOM for each in verdict.unchecked):
            return True
    return False


def _with_random_drift(pair: ResultPair) -> ResultPair:
    """Hold against the candidate a random output that moved, where the golden cannot say who is right."""
    drift = pair.drift
    if drift is None:
        return pair
    moved = {difference.output for difference in drift.differences}.intersection(drift.seeded)
    if all(_golden_decides_on(name, pair) for name in moved):
        return pair
    detail = f"Against the baseline on the same random draws, which no checked golden shares: {drift.detail}"
    if drift.status == "mismatch":
        return replace(pair, worsened=detail)
    return replace(pair, doubt=pair.doubt or detail)


def _golden_decides_on(random_output: str, pair: ResultPair) -> bool:
    """Whether the verdicts on the two sides already say what a move in this output means."""
    before = pair.before.verdict
    misses = [each.kind for each in before.differences if each.output == random_output]
    if Reason.NON_FINITE in misses or Reason.CONSTANT in misses:
        return True  # that takes no shared generator
    if random_output not in before.seeded or random_output not in pair.after.verdict.seeded:
        return False
    # The automatic golden's random outputs have one witness, which may share the candidate's faults.
    return pair.golden_is_named or not misses


def _golden_can_decide(spec: CaseSpec, golden: Golden, after: Result) -> bool:
    """Whether the golden can say which of the baseline and the candidate is right."""
    if golden.witness is None:
        return False
    lacks_operators = golden.unwitnessed is not None and bool(golden.unwitnessed.operators)
    if (golden.origin == "single" or lacks_operators) and has_no_named_golden(spec):
        return False  # a lone witness may share the candidate's faults
    if after.is_golden:
        return golden.origin in ("checked", "settled")  # a candidate cannot vouch for itself
    return True


def has_no_named_golden(spec: CaseSpec) -> bool:
    """Whether the user gave neither expected outputs nor a choice of golden."""
    return not spec.case.has_expected and spec.golden.kind == "auto"


def as_golden(spec: CaseSpec, result: Result) -> Golden:
    """Return a golden made of the baseline's outputs."""
    precision = result.outcome.ran.get("precision", "float32")
    precisions = {port.name: precision for port in spec.case.model.outputs if precision != "float32"}
    witness = second_runs.as_witness(result.cell, result.outcome)
    return Golden("cell", f"{result.cell}, the baseline.", witness, precisions=precisions)
