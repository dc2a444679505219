"""Setting a candidate's outputs beside the baseline's."""

from collections.abc import Sequence
from dataclasses import replace

from onnx_matrix.collector import Result, Subject
from onnx_matrix.diagnosis.qualify.changes import Pair
from onnx_matrix.judging import Difference, Evidence, Golden, Witness
from onnx_matrix.judging.comparison import compare
from onnx_matrix.judging.verdicts import Judge, terms_for, within_noise
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Values

# A bare model's wrong output counts as a new fault when its error has grown this many times.
_FURTHER = 2
Places = dict[tuple[int, str, str], Difference]


def paired(subject: Subject, evidence: Evidence, before: Result, after: Result, blobs: Blobs) -> Pair:
    golden = evidence.golden
    unnamed = not subject.case.has_expected and subject.golden.kind == "auto"
    # A lone witness may share the candidate's faults, and a candidate cannot vouch for itself.
    alone = golden.origin == "single" and unnamed
    itself = after.is_golden and golden.origin not in ("checked", "settled")
    checked = golden.witness is not None and not (alone or itself)
    pair = Pair(before, after, bare=unnamed or not checked, checked=checked)
    baseline = as_golden(subject, before)
    if before.outcome.state == after.outcome.state == "ok":
        judge = Judge(subject.case, Evidence(baseline, evidence.noise), subject.tolerance, blobs)
        pair = replace(pair, drift=judge.verdict(after.outcome))
    # The verdicts are of the whole case, so a fault in one output would hide a new one in another.
    hidden = pair.drift is None or (checked and before.status != "pass")
    if hidden and before.outcome.outputs and before.outcome.outputs != after.outcome.outputs:
        return replace(pair, worsened=_worsened(pair, subject, evidence, baseline, blobs))
    return pair


def as_golden(subject: Subject, result: Result) -> Golden:
    precision = result.outcome.ran.get("precision", "float32")
    precisions = {port.name: precision for port in subject.case.model.outputs if precision != "float32"}
    witness = Witness(str(result.cell), result.outcome.outputs, result.cell, result.outcome.ran)
    return Golden("cell", f"{result.cell}, the baseline.", witness, precisions=precisions)


def _worsened(pair: Pair, subject: Subject, evidence: Evidence, baseline: Golden, blobs: Blobs) -> str:
    finished = min(len(side.outcome.outputs) for side in (pair.before, pair.after))

    def wrong(result: Result, want: Sequence[Values], golden: Golden) -> Places:
        terms = terms_for(subject.case, subject.tolerance, blobs, golden)
        terms = replace(terms, precision=result.outcome.ran.get("precision", ""), looks=False)
        found = compare(result.outcome.outputs[:finished], want[:finished], terms).differences
        return {(d.data_set, d.output, d.member): d for d in found if not within_noise(d, evidence.noise)}

    moved = wrong(pair.after, pair.before.outcome.outputs, baseline)
    golden = evidence.golden
    for side in filter(None, (golden.rival, golden.witness) if pair.checked else ()):
        old, new = (wrong(result, side.outputs, golden) for result in (pair.before, pair.after))
        # An output whose type or length was wrong has no members that were right.
        moved = {
            place: new[place]
            for place in moved
            if place in new and _is_worse(new[place], old.get(place) or old.get((*place[:2], "")), pair.bare)
        }
    if not moved:
        return ""
    first = next(iter(moved.values()))
    sets = subject.case.data_sets
    where = f" in {sets[first.data_set].name}" if len(sets) > 1 else ""
    output = f"{first.output}{first.member}{where}"
    return f"The baseline does not pass either, but {output} got worse: {first.detail}."


def _is_worse(new: Difference, old: Difference | None, bare: bool) -> bool:
    if old is None:
        return True
    if not bare or old.kind != "values":
        return False
    sizes = (new.atol, old.atol) if None in (new.error, old.error) else (new.error, old.error)
    return new.kind != "values" or (sizes[0] or 0) > _FURTHER * (sizes[1] or 0)
