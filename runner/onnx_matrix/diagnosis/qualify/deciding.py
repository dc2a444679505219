"""From a run to a decision on each candidate."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

from onnx_matrix.cases.suites import operator_of
from onnx_matrix.cell import Cell
from onnx_matrix.collector import Result, Run, Subject
from onnx_matrix.collector.lab import Lab
from onnx_matrix.collector.results import ABSENT_HARDWARE
from onnx_matrix.diagnosis.qualify.changes import classify
from onnx_matrix.diagnosis.qualify.moves import Leg, Move
from onnx_matrix.diagnosis.qualify.pairing import paired
from onnx_matrix.diagnosis.qualify.records import Candidate, Change, Decision, Gap, Kind, Qualification

Results = Mapping[tuple[str, Cell], Result]
Changes = dict[Leg, dict[str, Change]]
_KINDS: tuple[Kind, ...] = get_args(Kind)
_LISTED = ("regressed", "unsettled", "fixed", "still-failing")
_WORDS = {
    "still-failing": "still failing",
    "within-tolerance": "changed within tolerance",
    "not-compared": "not compared",
}
_UNCOMPARED = {
    "still-failing": ("neither-runs", "Neither the baseline nor the candidate gives outputs."),
    "not-compared": ("no-values", "The outputs are random, ignored or masked, so no value was compared."),
}


def decide(moves: Sequence[Move], run: Run, lab: Lab) -> Qualification:
    """`run` holds every cell of the moves that exists. Regressions are run once more in `lab`."""
    results = _indexed((*run.results, *run.golden_cells))
    subjects = run.plan.subjects
    changes: Changes = {
        leg: {subject.case.name: _change(subject, leg, results, lab) for subject in subjects}
        for move in moves
        for leg in move.legs
        if not leg.absent and not _is_excused(leg, subjects, results)
    }
    _confirm(changes, subjects, lab)
    candidates = tuple(_candidate(move, changes, subjects, results) for move in moves)
    return Qualification(str(moves[0].baseline), candidates, str(run.folder or ""))


def _indexed(results: Sequence[Result]) -> Results:
    return {(result.case, result.cell): result for result in results}


def _change(subject: Subject, leg: Leg, results: Results, lab: Lab) -> Change:
    case = subject.case
    before, after = results[case.name, leg.before], results[case.name, leg.after]
    kind, detail = classify(paired(subject, lab.evidence_for(subject), before, after, lab.blobs))
    operator = operator_of(case.source) or ""
    return Change(
        case.name, str(leg.after), str(leg.before), kind, before.status, after.status, detail, operator
    )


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
    found = changes[leg].values()
    if not any(_is_compared(change) for change in found):
        return gaps or [Gap(cell, "nothing-compared", "No case gave outputs that could be compared.", True)]
    for kind, (reason, detail) in _UNCOMPARED.items():
        if cases := tuple(
            change.case for change in found if change.change == kind and not _is_compared(change)
        ):
            gaps.append(Gap(cell, reason, detail, False, cases))
    return gaps


def _is_compared(change: Change) -> bool:
    """A case that neither side can run does not block, but it is no ground for a `go`."""
    if change.change == "still-failing":
        return change.after == "mismatch"
    return change.change != "not-compared" and change.ran


def _candidate(move: Move, changes: Changes, subjects: Sequence[Subject], results: Results) -> Candidate:
    found = [change for leg in move.legs for change in changes.get(leg, {}).values()]
    found.sort(key=lambda change: _KINDS.index(change.change))
    gaps = [gap for leg in move.legs for gap in _gaps(leg, changes, subjects, results)]
    counts = Counter(change.change for change in found)
    compared = any(map(_is_compared, found))
    settled = compared and not counts["unsettled"] and not any(gap.blocking for gap in gaps)
    decision: Decision = "no-go" if counts["regressed"] else "go" if settled else "incomplete"
    said = [f"{number:,} {_WORDS.get(kind, kind)}" for kind, number in counts.items()]
    said += [] if compared else ["nothing compared"]
    said += (
        ["not every platform covered"] if compared and any(g.blocking and not g.cases for g in gaps) else []
    )
    operators: dict[str, Counter[Kind]] = {}
    for change in found:
        if change.operator:
            operators.setdefault(change.operator, Counter())[change.change] += 1
    return Candidate(
        str(move.candidate),
        decision,
        ", ".join(said),
        dict(counts),
        tuple(change for change in found if change.change in _LISTED),
        tuple(change for change in found if change.change == "within-tolerance"),
        tuple(gaps),
        {str(leg.after): str(leg.before) for leg in move.legs},
        {operator: dict(operators[operator]) for operator in sorted(operators)},
    )
