"""What became of one case on one platform. A pure function of the two results."""

from dataclasses import dataclass

from onnx_matrix.collector import Result
from onnx_matrix.judging import FAILING, Verdict
from onnx_matrix.qualification.candidates import Kind
from onnx_matrix.values import Values

# A miss counts as a new fault when it has grown more than this many times.
FURTHER = 2
_VERBS = {"error": "raises an error", "crash": "crashes", "timeout": "times out", "unsupported": "refuses it"}


@dataclass(frozen=True)
class Pair:
    before: Result
    after: Result
    drift: Verdict | None = None
    """The candidate judged against the baseline's outputs, where both gave outputs."""
    bare: bool = False
    """Nobody said what is right, so the baseline's outputs are the golden."""
    checked: bool = True
    """The golden of `before` and `after` can say which of the two is right."""
    worsened: str = ""
    """Where the baseline does not pass: an output that the candidate gets more wrong, or in a new way."""
    doubt: str = ""
    """Something that is not shown to be worse, and still rules out a `go`."""


def classify(pair: Pair) -> tuple[Kind, str]:
    """Return the kind of change, and a sentence on it."""
    kind, detail = _by_verdicts(pair)
    if pair.doubt and kind not in ("regressed", "unsettled"):
        return "unsettled", pair.doubt
    return kind, detail


def _by_verdicts(pair: Pair) -> tuple[Kind, str]:
    before, after = pair.before, pair.after
    old, new = before.verdict, after.verdict
    if old.status == "unavailable":
        return "unsettled", f"The baseline could not be run. {old.detail}"
    if new.status == "unavailable" or new.reason == "repeats-disagree":
        return "unsettled", new.detail
    if old.reason == "repeats-disagree":
        kind: Kind = "fixed" if new.status == "pass" and pair.checked else "unsettled"
        return kind, f"The baseline: {old.detail}"
    # Outputs are counted by data set, so this also holds where the baseline failed on a later one.
    if len(after.outcome.outputs) < len(before.outcome.outputs):
        return "regressed", f"The baseline runs it; the candidate {_failure(after)}"
    if pair.worsened:
        return "regressed", pair.worsened
    if pair.drift is None:
        return _where_the_baseline_failed(pair)
    return _where_both_ran(pair, pair.drift)


def _failure(result: Result) -> str:
    return f"{_VERBS[result.outcome.state]}. {result.outcome.detail}".strip()


def _where_the_baseline_failed(pair: Pair) -> tuple[Kind, str]:
    new = pair.after.verdict
    was = f"The baseline {_VERBS[pair.before.outcome.state]}"
    if new.reason == "nothing-compared":
        return "not-compared", new.detail
    if new.status == "inconclusive":
        return "unsettled", f"{was}. {new.detail}"
    if pair.after.outcome.state != "ok":
        return _where_both_failed(pair)
    if new.status == "pass" and (pair.checked or not pair.after.is_golden):
        return "fixed", f"The baseline {_failure(pair.before)}"
    if not pair.checked:
        return "unsettled", f"{was}, and no checked golden says whether the candidate is right."
    kind: Kind = "unsettled" if _never_answered(pair.before) else "regressed"
    return kind, f"{was}, and the candidate silently gives wrong outputs. {new.detail}"


def _where_both_failed(pair: Pair) -> tuple[Kind, str]:
    old, new = pair.before, pair.after
    if _way_of_failing(old) == _way_of_failing(new):
        return "still-failing", new.verdict.detail
    detail = f"The baseline {_VERBS[old.outcome.state]}; the candidate {_failure(new)}"
    if _was_cut_short(old):
        return "unsettled", detail
    if _way_of_failing(new) in ("crash", "timeout", "out-of-memory"):
        return "regressed", detail
    if old.status == "unsupported":
        return "unsettled", detail
    return "still-failing", detail  # an error in place of a crash, or a refusal in place of either


def _way_of_failing(result: Result) -> str:
    return "out-of-memory" if result.outcome.reason == "out-of-memory" else result.outcome.state


def _was_cut_short(result: Result) -> bool:
    """Whether more time or memory might have given outputs."""
    return _way_of_failing(result) in ("timeout", "out-of-memory")


def _never_answered(result: Result) -> bool:
    """Whether the run shows nothing of how well the release computes the model."""
    return result.status == "unsupported" or _was_cut_short(result)


def _compared_outputs(result: Result, drift: Verdict) -> list[Values]:
    left_out = {each.output for each in drift.unchecked}
    compared = []
    for outputs in result.outcome.outputs:
        compared.append({name: value for name, value in outputs.items() if name not in left_out})
    return compared


def _where_both_ran(pair: Pair, drift: Verdict) -> tuple[Kind, str]:
    old, new = pair.before.verdict, pair.after.verdict
    if pair.checked and old.status in FAILING:
        if new.status == "pass":
            return "fixed", f"The baseline is wrong. {old.detail}"
        if new.status in FAILING:
            otherwise = "" if drift.status == "pass" else "Wrong in other values than the baseline. "
            return "still-failing", otherwise + new.detail
    if drift.reason == "nothing-compared":
        return "not-compared", drift.detail
    if drift.status == "pass" and (pair.bare or new.status in (old.status, "pass")):
        if _compared_outputs(pair.before, drift) == _compared_outputs(pair.after, drift):
            return "identical", ""
        return "within-tolerance", f"Moved by a relative {drift.largest:.2g}." if drift.largest else "Moved."
    if new.status == "pass" and (pair.checked or old.status == "pass"):
        return (
            "within-tolerance",
            "Further from the baseline than the tolerance, but within it of the golden.",
        )
    if pair.checked and new.status in FAILING and old.status == "pass":
        return "regressed", new.detail
    excused = pair.checked and (old.status in FAILING or new.reason == "within-noise")
    if drift.status in FAILING and not excused:
        return (
            "regressed",
            f"Against the baseline, with no checked golden to say which is right: {drift.detail}",
        )
    return "unsettled", new.detail if pair.checked and new.detail else drift.detail
