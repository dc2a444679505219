"""From a run to a decision on each candidate."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

from onnx_matrix.cases.suites import operator_of
from onnx_matrix.cell import Cell
from onnx_matrix.collector import Result, Run, Subject
from onnx_matrix.collector.checker import Lab
from onnx_matrix.collector.results import ABSENT_HARDWARE, judged
from onnx_matrix.judging.judge import lacks_real_inputs, terms_for, unchecked_note
from onnx_matrix.qualification.baseline import has_no_named_golden, paired
from onnx_matrix.qualification.candidates import Candidate, Change, Decision, Gap, Kind, Qualification
from onnx_matrix.qualification.changes import classify
from onnx_matrix.qualification.upgrades import Leg, Move

Results = Mapping[tuple[str, Cell], Result]
Changes = dict[Leg, dict[str, Change]]
_KINDS: tuple[Kind, ...] = get_args(Kind)
_LISTED = ("regressed", "unsettled", "fixed", "still-failing")
_WORDS = {
    "still-failing": "still failing",
    "within-tolerance": "changed within tolerance",
    "not-compared": "not compared",
}
_BLOCKING: tuple[Kind, ...] = ("regressed", "unsettled")


def decide(moves: Sequence[Move], run: Run, lab: Lab) -> Qualification:
    """`run` holds every cell of the moves that exists. Regressions are run once more in `lab`."""
    results = _indexed((*run.results, *run.golden_cells))
    subjects = run.plan.subjects
    legs = [leg for move in moves for leg in move.legs]
    legs = [leg for leg in legs if not leg.absent and not _is_excused(leg, subjects, results)]
    lab.measure_noise([subject for subject in subjects if _needs_noise(subject, legs, results, lab)])
    changes: Changes = {
        leg: {subject.case.name: _change(subject, leg, results, lab) for subject in subjects} for leg in legs
    }
    _confirm(changes, subjects, lab)
    candidates = tuple(_candidate(move, changes, subjects, results) for move in moves)
    return Qualification(str(moves[0].baseline), candidates, str(run.folder or ""))


def _indexed(results: Sequence[Result]) -> Results:
    return {(result.case, result.cell): result for result in results}


def _needs_noise(subject: Subject, legs: Sequence[Leg], results: Results, lab: Lab) -> bool:
    """Whether a baseline misses the automatic golden by the user's limit, which may be only noise."""
    if not has_no_named_golden(subject):
        return False
    tolerance = terms_for(subject.case, subject.tolerance, lab.blobs).tolerance
    if not any(tolerance.rule(port.name).is_stated for port in subject.case.model.outputs):
        return False
    for leg in legs:
        before, after = results[subject.case.name, leg.before], results[subject.case.name, leg.after]
        if before.verdict.differences and before.outcome.outputs != after.outcome.outputs:
            return True
    return False


def _change(subject: Subject, leg: Leg, results: Results, lab: Lab) -> Change:
    case = subject.case
    before, after = results[case.name, leg.before], results[case.name, leg.after]
    pair = paired(subject, lab.evidence_for(subject), before, after, lab.blobs)
    kind, detail = classify(pair)
    if kind not in _BLOCKING:
        kind, detail = _worse_repeat(subject, before, after, lab) or (kind, detail)
    unchecked = pair.drift.unchecked if pair.drift else after.verdict.unchecked
    operator = operator_of(case.source) or ""
    return Change(
        case.name,
        str(leg.after),
        str(leg.before),
        kind,
        before.status,
        after.status,
        detail,
        operator,
        unchecked,
    )


def _worse_repeat(subject: Subject, before: Result, after: Result, lab: Lab) -> tuple[Kind, str] | None:
    """Return the change in a repeat of the candidate that blocks beside every run of the baseline."""
    if not after.repeats:
        return None
    evidence = lab.evidence_for(subject)
    baselines = _distinct_runs(subject, before, lab)
    for repeat in _distinct_runs(subject, after, lab)[1:]:
        found = [classify(paired(subject, evidence, run, repeat, lab.blobs)) for run in baselines]
        if all(kind in _BLOCKING for kind, _ in found):
            kind, detail = found[0]
            return kind, f"In a repeat: {detail}"
    return None


def _distinct_runs(subject: Subject, result: Result, lab: Lab) -> list[Result]:
    """Judge each of a result's runs alone, the first one first."""
    outcomes = [result.outcome]
    for repeat in result.repeats:
        if not any((repeat.state, repeat.outputs) == (known.state, known.outputs) for known in outcomes):
            outcomes.append(repeat)
    evidence = lab.evidence_for(subject)
    return [judged(subject, evidence, {result.cell: [outcome]}, lab.blobs)[0] for outcome in outcomes]


def _confirm(changes: Changes, subjects: Sequence[Subject], lab: Lab) -> None:
    """Both sides run again, since a stored pass of the baseline can be as much luck as the failure."""
    suspects = [
        (subject, legs)
        for subject in subjects
        if (legs := [leg for leg, found in changes.items() if found[subject.case.name].change == "regressed"])
    ]
    if not suspects:
        return
    lab.progress.say("Confirming each regression with a fresh run")
    wanted = [(subject, [cell for leg in legs for cell in leg.cells]) for subject, legs in suspects]
    again = _indexed(lab.check_each(wanted, fresh=True))
    for subject, legs in suspects:
        for leg in legs:
            first, second = changes[leg][subject.case.name], _change(subject, leg, again, lab)
            if second.change != "regressed":
                detail = (
                    f"A fresh run did not confirm the regression (baseline: {second.before}, "
                    f"candidate: {second.after}). At first: {first.detail}"
                )
                changes[leg][first.case] = replace(first, change="unsettled", detail=detail)


def _is_excused(leg: Leg, subjects: Sequence[Subject], results: Results) -> bool:
    return leg.optional and any(
        all(results[subject.case.name, cell].verdict.reason in ABSENT_HARDWARE for subject in subjects)
        for cell in leg.cells
    )


def _gaps(leg: Leg, changes: Changes, subjects: Sequence[Subject], results: Results) -> list[Gap]:
    names = [subject.case.name for subject in subjects]
    cell = str(leg.after)
    if _is_excused(leg, subjects, results):
        verdicts = (results[names[0], side].verdict for side in leg.cells)
        verdict = next(verdict for verdict in verdicts if verdict.reason in ABSENT_HARDWARE)
        return [Gap(cell, verdict.reason, verdict.detail, blocking=False)]
    if leg.absent:
        return [Gap(cell, "no-release", " ".join(why for _, why in leg.absent), blocking=True)]
    missed: dict[tuple[str, bool], list[Result]] = {}
    for name in names:
        before, after = results[name, leg.before], results[name, leg.after]
        side = after if after.status == "unavailable" else before
        if side.status == "unavailable":
            missed.setdefault((side.verdict.reason, side is before), []).append(side)
    gaps = [
        Gap(
            cell,
            reason,
            f"The baseline, {leg.before}, could not be run. " * of_baseline + group[0].verdict.detail,
            True,
            tuple(result.case for result in group) if len(group) < len(names) else (),
        )
        for (reason, of_baseline), group in missed.items()
    ]
    found = list(changes[leg].values())
    if not gaps and not any(_is_compared(change) for change in found):
        gaps.append(Gap(cell, "nothing-compared", "No case gave outputs that could be compared.", True))
    return [*gaps, *_gaps_in_cases(found)]


def _gaps_in_cases(found: Sequence[Change]) -> list[Gap]:
    """Return the gaps that these changes leave, those that are alike in several cases as one."""
    cases: dict[Gap, list[str]] = {}
    for change in found:
        if gap := _gap_in(change):
            cases.setdefault(gap, []).append(change.case)
    return [replace(gap, cases=tuple(names)) for gap, names in cases.items()]


def _gap_in(change: Change) -> Gap | None:
    if change.change == "still-failing" and not _is_compared(change):
        return Gap(
            change.cell, "neither-runs", "Neither the baseline nor the candidate gives outputs.", False
        )
    outputs = tuple(each.output for each in change.not_compared)
    if change.change == "not-compared":
        # The user chose what is ignored or masked, and can do nothing about what is random.
        blocking = lacks_real_inputs(change.not_compared)
        return Gap(change.cell, "no-values", change.detail, blocking, outputs=outputs)
    if outputs:
        return Gap(change.cell, "some-outputs", unchecked_note(change.not_compared), False, outputs=outputs)
    return None


def _is_compared(change: Change) -> bool:
    """A case that neither side can run does not block, but it is no ground for a `go`."""
    if change.change == "still-failing":
        return change.after == "mismatch"
    return change.change != "not-compared" and change.ran


def _decision(counts: Counter[Kind], settled: bool) -> Decision:
    if counts["regressed"]:
        return "no-go"
    return "go" if settled else "incomplete"


def _candidate(move: Move, changes: Changes, subjects: Sequence[Subject], results: Results) -> Candidate:
    found = [change for leg in move.legs for change in changes.get(leg, {}).values()]
    found.sort(key=lambda change: _KINDS.index(change.change))
    gaps = [gap for leg in move.legs for gap in _gaps(leg, changes, subjects, results)]
    counts = Counter(change.change for change in found)
    compared = any(map(_is_compared, found))
    settled = compared and not counts["unsettled"] and not any(gap.blocking for gap in gaps)
    said = [f"{number:,} {_WORDS.get(kind, kind)}" for kind, number in counts.items()]
    if not compared:
        said.append("nothing compared")
    elif any(gap.blocking and not gap.cases for gap in gaps):
        said.append("not every platform covered")
    operators: dict[str, Counter[Kind]] = {}
    for change in found:
        if change.operator:
            operators.setdefault(change.operator, Counter())[change.change] += 1
    return Candidate(
        str(move.candidate),
        _decision(counts, settled),
        ", ".join(said),
        dict(counts),
        tuple(change for change in found if change.change in _LISTED),
        tuple(change for change in found if change.change == "within-tolerance"),
        tuple(gaps),
        {str(leg.after): str(leg.before) for leg in move.legs},
        {operator: dict(operators[operator]) for operator in sorted(operators)},
    )
