"""From a run to a decision on each candidate."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

from onnx_matrix.cases.suites import operator_of
from onnx_matrix.cell import Cell
from onnx_matrix.collector import CaseSpec, Result, Run
from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.results import ABSENT_HARDWARE, judged
from onnx_matrix.judging.judge import lacks_real_inputs, settings_for, unchecked_note
from onnx_matrix.qualification.baseline import has_no_named_golden, paired
from onnx_matrix.qualification.candidates import Candidate, Change, Decision, Gap, Kind, Qualification
from onnx_matrix.qualification.changes import classify
from onnx_matrix.qualification.upgrades import CellPair, Upgrade

Results = Mapping[tuple[str, Cell], Result]
Changes = dict[CellPair, dict[str, Change]]
_KINDS: tuple[Kind, ...] = get_args(Kind)
_LISTED = ("regressed", "unsettled", "fixed", "still-failing")
_WORDS = {
    "still-failing": "still failing",
    "within-tolerance": "changed within tolerance",
    "not-compared": "not compared",
}
_BLOCKING: tuple[Kind, ...] = ("regressed", "unsettled")


def decide(upgrades: Sequence[Upgrade], run: Run, checker: Checker) -> Qualification:
    """`run` holds every cell of the moves that exists. Regressions are run once more in `lab`."""
    results = _indexed((*run.results, *run.golden_cells))
    specs = run.plan.subjects
    cell_pairs = [cell_pair for upgrade in upgrades for cell_pair in upgrade.cell_pairs]
    cell_pairs = [
        cell_pair
        for cell_pair in cell_pairs
        if not cell_pair.absent and not _is_excused(cell_pair, specs, results)
    ]
    checker.measure_noise([spec for spec in specs if _needs_noise(spec, cell_pairs, results, checker)])
    changes: Changes = {
        cell_pair: {spec.case.name: _change(spec, cell_pair, results, checker) for spec in specs}
        for cell_pair in cell_pairs
    }
    _confirm(changes, specs, checker)
    candidates = tuple(_candidate(upgrade, changes, specs, results) for upgrade in upgrades)
    return Qualification(str(upgrades[0].baseline), candidates, str(run.folder or ""))


def _indexed(results: Sequence[Result]) -> Results:
    return {(result.case, result.cell): result for result in results}


def _needs_noise(spec: CaseSpec, cell_pairs: Sequence[CellPair], results: Results, checker: Checker) -> bool:
    """Whether a baseline misses the automatic golden by the user's limit, which may be only noise."""
    if not has_no_named_golden(spec):
        return False
    tolerance = settings_for(spec.case, spec.tolerance, checker.blobs).tolerance
    if not any(tolerance.rule(port.name).is_stated for port in spec.case.model.outputs):
        return False
    for cell_pair in cell_pairs:
        before, after = results[spec.case.name, cell_pair.before], results[spec.case.name, cell_pair.after]
        if before.verdict.differences and before.outcome.outputs != after.outcome.outputs:
            return True
    return False


def _change(spec: CaseSpec, cell_pair: CellPair, results: Results, checker: Checker) -> Change:
    case = spec.case
    before, after = results[case.name, cell_pair.before], results[case.name, cell_pair.after]
    pair = paired(spec, checker.evidence_for(spec), before, after, checker.blobs)
    kind, detail = classify(pair)
    if kind not in _BLOCKING:
        kind, detail = _worse_repeat(spec, before, after, checker) or (kind, detail)
    unchecked = pair.drift.unchecked if pair.drift else after.verdict.unchecked
    operator = operator_of(case.source) or ""
    return Change(
        case.name,
        str(cell_pair.after),
        str(cell_pair.before),
        kind,
        before.status,
        after.status,
        detail,
        operator,
        unchecked,
    )


def _worse_repeat(spec: CaseSpec, before: Result, after: Result, checker: Checker) -> tuple[Kind, str] | None:
    """Return the change in a repeat of the candidate that blocks beside every run of the baseline."""
    if not after.repeats:
        return None
    evidence = checker.evidence_for(spec)
    baselines = _distinct_runs(spec, before, checker)
    for repeat in _distinct_runs(spec, after, checker)[1:]:
        found = [classify(paired(spec, evidence, run, repeat, checker.blobs)) for run in baselines]
        if all(kind in _BLOCKING for kind, _ in found):
            kind, detail = found[0]
            return kind, f"In a repeat: {detail}"
    return None


def _distinct_runs(spec: CaseSpec, result: Result, checker: Checker) -> list[Result]:
    """Judge each of a result's runs alone, the first one first."""
    outcomes = [result.outcome]
    for repeat in result.repeats:
        if not any((repeat.state, repeat.outputs) == (known.state, known.outputs) for known in outcomes):
            outcomes.append(repeat)
    evidence = checker.evidence_for(spec)
    return [judged(spec, evidence, {result.cell: [outcome]}, checker.blobs)[0] for outcome in outcomes]


def _confirm(changes: Changes, specs: Sequence[CaseSpec], checker: Checker) -> None:
    """Both sides run again, since a stored pass of the baseline can be as much luck as the failure."""
    suspects = [
        (spec, cell_pairs)
        for spec in specs
        if (
            cell_pairs := [
                cell_pair
                for cell_pair, found in changes.items()
                if found[spec.case.name].change == "regressed"
            ]
        )
    ]
    if not suspects:
        return
    checker.progress.say("Confirming each regression with a fresh run")
    wanted = [
        (spec, [cell for cell_pair in cell_pairs for cell in cell_pair.cells])
        for spec, cell_pairs in suspects
    ]
    again = _indexed(checker.check_each(wanted, fresh=True))
    for spec, cell_pairs in suspects:
        for cell_pair in cell_pairs:
            first, second = changes[cell_pair][spec.case.name], _change(spec, cell_pair, again, checker)
            if second.change != "regressed":
                detail = (
                    f"A fresh run did not confirm the regression (baseline: {second.before}, "
                    f"candidate: {second.after}). At first: {first.detail}"
                )
                changes[cell_pair][first.case] = replace(first, change="unsettled", detail=detail)


def _is_excused(cell_pair: CellPair, specs: Sequence[CaseSpec], results: Results) -> bool:
    return cell_pair.optional and any(
        all(results[spec.case.name, cell].verdict.reason in ABSENT_HARDWARE for spec in specs)
        for cell in cell_pair.cells
    )


def _gaps(cell_pair: CellPair, changes: Changes, specs: Sequence[CaseSpec], results: Results) -> list[Gap]:
    names = [spec.case.name for spec in specs]
    cell = str(cell_pair.after)
    if _is_excused(cell_pair, specs, results):
        verdicts = (results[names[0], side].verdict for side in cell_pair.cells)
        verdict = next(verdict for verdict in verdicts if verdict.reason in ABSENT_HARDWARE)
        return [Gap(cell, verdict.reason, verdict.detail, blocking=False)]
    if cell_pair.absent:
        return [Gap(cell, "no-release", " ".join(why for _, why in cell_pair.absent), blocking=True)]
    missed: dict[tuple[str, bool], list[Result]] = {}
    for name in names:
        before, after = results[name, cell_pair.before], results[name, cell_pair.after]
        side = after if after.status == "unavailable" else before
        if side.status == "unavailable":
            missed.setdefault((side.verdict.reason, side is before), []).append(side)
    gaps = [
        Gap(
            cell,
            reason,
            f"The baseline, {cell_pair.before}, could not be run. " * of_baseline + group[0].verdict.detail,
            True,
            tuple(result.case for result in group) if len(group) < len(names) else (),
        )
        for (reason, of_baseline), group in missed.items()
    ]
    found = list(changes[cell_pair].values())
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


def _candidate(upgrade: Upgrade, changes: Changes, specs: Sequence[CaseSpec], results: Results) -> Candidate:
    found = [change for cell_pair in upgrade.cell_pairs for change in changes.get(cell_pair, {}).values()]
    found.sort(key=lambda change: _KINDS.index(change.change))
    gaps = [gap for cell_pair in upgrade.cell_pairs for gap in _gaps(cell_pair, changes, specs, results)]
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
        str(upgrade.candidate),
        _decision(counts, settled),
        ", ".join(said),
        dict(counts),
        tuple(change for change in found if change.change in _LISTED),
        tuple(change for change in found if change.change == "within-tolerance"),
        tuple(gaps),
        {str(cell_pair.after): str(cell_pair.before) for cell_pair in upgrade.cell_pairs},
        {operator: dict(operators[operator]) for operator in sorted(operators)},
    )
