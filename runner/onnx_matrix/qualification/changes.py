"""What became of one case on one platform. A pure function of the two results."""

from onnx_matrix.collector.results import Result
from onnx_matrix.judging import FAILING, Verdict, metrics, second_runs
from onnx_matrix.qualification.candidates import Kind
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record
from onnx_matrix.values import Values

# A miss counts as a new fault when it has grown more than this many times.
FURTHER = 2
_GRAVEST_FIRST: tuple[Kind, ...] = (
    "regressed",
    "unsettled",
    "still-failing",
    "fixed",
    "within-tolerance",
    "identical",
    "not-compared",
)
_VERBS = {"error": "raises an error", "crash": "crashes", "timeout": "times out", "unsupported": "refuses it"}


class ResultPair(Record):
    """The baseline's and the candidate's results for one case on one platform, and how they compare."""

    before: Result
    after: Result
    golden_can_decide: bool
    """The golden that both were judged by can say which of the two is right."""
    golden_is_named: bool
    """It can, and it is the user's own. Where it is not, outputs that match the baseline's are accepted."""
    drift: Verdict | None = None
    """The candidate judged against the baseline's outputs, where both gave outputs."""
    worsened: str = ""
    """Where the baseline does not pass: an output that the candidate gets more wrong, or in a new way."""
    doubt: str = ""
    """Something that is not shown to be worse, and still rules out a `go`."""
    second: "ResultPair | None" = None
    """The sessions' second runs, where the candidate's needs a comparison of its own."""
    second_run_is_fixed: bool = False
    """The baseline fails only in its second run, and the candidate's is as good as its first."""


def classify(pair: ResultPair) -> tuple[Kind, str]:
    """Return the kind of change, and a sentence on it."""
    kind, detail = _classify_alone(pair)
    if pair.second_run_is_fixed and kind in ("identical", "within-tolerance"):
        return "fixed", f"The baseline fails in a session's {second_runs.run_name(pair.before.outcome)}."
    if pair.second is None:
        return kind, detail
    second_kind, second_detail = _classify_alone(pair.second)
    if _GRAVEST_FIRST.index(second_kind) < _GRAVEST_FIRST.index(kind):
        run = second_runs.run_name(pair.second.after.outcome)
        return second_kind, f"In a session's {run}: {second_detail}"
    return kind, detail


def _classify_alone(pair: ResultPair) -> tuple[Kind, str]:
    kind, detail = _by_verdicts(pair)
    if pair.doubt and kind not in ("regressed", "unsettled"):
        return "unsettled", pair.doubt
    if kind not in ("regressed", "unsettled") and (problem := _metric_without_value(pair)):
        return "unsettled", problem
    return kind, detail


def _metric_without_value(pair: ResultPair) -> str:
    """Return a sentence on a metric that gave the candidate no value, against the golden or the baseline."""
    against_baseline = pair.drift.metrics if pair.drift else ()
    for measured in (*pair.after.verdict.metrics, *against_baseline):
        if measured.value is None:
            return f"{measured.output}: {metrics.describe(measured)}."
    return ""


def _by_verdicts(pair: ResultPair) -> tuple[Kind, str]:
    before, after = pair.before, pair.after
    old, new = before.verdict, after.verdict
    if old.status == "unavailable":
        return "unsettled", f"The baseline could not be run. {old.detail}"
    if new.status == "unavailable" or new.reason == Reason.REPEATS_DISAGREE:
        return "unsettled", new.detail
    if old.reason == Reason.REPEATS_DISAGREE:
        kind: Kind = "fixed" if new.status == "pass" and pair.golden_can_decide else "unsettled"
        return kind, f"The baseline: {old.detail}"
    # Outputs are counted by data set, so this also holds where the baseline failed on a later one.
    if len(after.outcome.outputs) < len(before.outcome.outputs):
        return "regressed", f"The baseline runs it; the candidate {_describe_failure(after)}"
    if pair.worsened:
        return "regressed", pair.worsened
    if pair.drift is None:
        return _where_the_baseline_failed(pair)
    return _where_both_ran(pair, pair.drift)


def _describe_failure(result: Result) -> str:
    """Return the end of a sentence, such as "crashes.", followed by the failure's detail."""
    return f"{_VERBS[result.outcome.state]}. {result.outcome.detail}".strip()


def _where_the_baseline_failed(pair: ResultPair) -> tuple[Kind, str]:
    new = pair.after.verdict
    baseline_fails = f"The baseline {_VERBS[pair.before.outcome.state]}"
    if new.reason == Reason.NOTHING_COMPARED:
        return "not-compared", new.detail
    if new.status == "inconclusive":
        return "unsettled", f"{baseline_fails}. {new.detail}"
    if pair.after.outcome.state != "ok":
        return _where_both_failed(pair)
    if new.status == "pass" and (pair.golden_can_decide or not pair.after.is_golden):
        return "fixed", f"The baseline {_describe_failure(pair.before)}"
    if not pair.golden_can_decide:
        return "unsettled", f"{baseline_fails}, and no checked golden says whether the candidate is right."
    kind: Kind = "unsettled" if _never_answered(pair.before) else "regressed"
    return kind, f"{baseline_fails}, and the candidate silently gives wrong outputs. {new.detail}"


def _where_both_failed(pair: ResultPair) -> tuple[Kind, str]:
    before, after = pair.before, pair.after
    if _way_of_failing(before) == _way_of_failing(after):
        return "still-failing", after.verdict.detail
    detail = f"The baseline {_VERBS[before.outcome.state]}; the candidate {_describe_failure(after)}"
    if _was_cut_short(before):
        return "unsettled", detail
    if _way_of_failing(after) in ("crash", "timeout", Reason.OUT_OF_MEMORY):
        return "regressed", detail
    if before.status == "unsupported":
        return "unsettled", detail
    return "still-failing", detail  # an error in place of a crash, or a refusal in place of either


def _way_of_failing(result: Result) -> str:
    """Return the outcome's state, but with running out of memory as a way of its own."""
    if result.outcome.reason == Reason.OUT_OF_MEMORY:
        return Reason.OUT_OF_MEMORY
    return result.outcome.state


def _was_cut_short(result: Result) -> bool:
    """Whether more time or memory might have given outputs."""
    return _way_of_failing(result) in ("timeout", Reason.OUT_OF_MEMORY)


def _never_answered(result: Result) -> bool:
    """Whether the run shows nothing of how well the release computes the model."""
    return result.status == "unsupported" or _was_cut_short(result)


def _where_both_ran(pair: ResultPair, drift: Verdict) -> tuple[Kind, str]:
    old, new = pair.before.verdict, pair.after.verdict
    can_decide = pair.golden_can_decide
    baseline_is_wrong = can_decide and old.status in FAILING
    if baseline_is_wrong and new.status == "pass":
        return "fixed", f"The baseline is wrong. {old.detail}"
    if baseline_is_wrong and new.status in FAILING:
        if drift.status == "pass":
            return "still-failing", new.detail
        return "still-failing", f"Wrong in other values than the baseline. {new.detail}"
    if drift.reason == Reason.NOTHING_COMPARED:
        return "not-compared", drift.detail
    if drift.status == "pass" and (not pair.golden_is_named or new.status in (old.status, "pass")):
        return _where_they_agree(pair, drift)
    if new.status == "pass" and (can_decide or old.status == "pass"):
        detail = "Further from the baseline than the tolerance, but within it of the golden."
        return "within-tolerance", detail
    if can_decide and new.status in FAILING and old.status == "pass":
        return "regressed", new.detail
    drift_is_excused = baseline_is_wrong or (can_decide and new.reason == Reason.WITHIN_NOISE)
    if drift.status in FAILING and not drift_is_excused:
        detail = f"Against the baseline, with no checked golden to say which is right: {drift.detail}"
        return "regressed", detail
    if can_decide and new.detail:
        return "unsettled", new.detail
    return "unsettled", drift.detail


def _where_they_agree(pair: ResultPair, drift: Verdict) -> tuple[Kind, str]:
    if _compared_outputs(pair.before, drift) == _compared_outputs(pair.after, drift):
        return "identical", ""
    detail = f"Moved by a relative {drift.largest:.2g}." if drift.largest else "Moved."
    for measured in metrics.worst_by_output(drift.metrics)[:1]:
        detail += f" Against the baseline, {measured.output}: {metrics.describe(measured)}."
    return "within-tolerance", detail


def _compared_outputs(result: Result, drift: Verdict) -> list[Values]:
    """Return the result's outputs without those whose values `drift` did not compare."""
    left_out = {each.output for each in drift.unchecked}
    compared = []
    for outputs in result.outcome.outputs:
        compared.append({name: value for name, value in outputs.items() if name not in left_out})
    return compared
