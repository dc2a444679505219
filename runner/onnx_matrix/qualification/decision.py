"""From a run to a decision on each candidate."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import Result, Run
from onnx_matrix.judging import FAILING, second_runs
from onnx_matrix.judging.settings import settings_for
from onnx_matrix.qualification.baseline import as_golden, has_no_named_golden, needs_regions
from onnx_matrix.qualification.candidates import (
    BLOCKING,
    Candidate,
    Change,
    Decision,
    Gap,
    Kind,
    Qualification,
    Waived,
)
from onnx_matrix.qualification.case_change import CaseChange, Trial
from onnx_matrix.qualification.gaps import Results, Terms, excused_gap, gaps_on_platform, is_compared
from onnx_matrix.qualification.rulings import Ruling, rule_on, waive_absent
from onnx_matrix.qualification.upgrades import CellPair, Upgrade
from onnx_matrix.qualification.waiver_list import WaiverList

# For each pair of cells that was compared, by the name of the case.
Changes = dict[CellPair, dict[str, CaseChange]]
_KINDS: tuple[Kind, ...] = get_args(Kind)
_LISTED = ("regressed", "unsettled", "fixed", "still-failing")
_WORDS = {
    "still-failing": "still failing",
    "within-tolerance": "changed within tolerance",
    "not-compared": "not compared",
}


def decide(
    upgrades: Sequence[Upgrade], run: Run, checker: Checker, waivers: WaiverList, *, strict: bool = False
) -> Qualification:
    """Decide on each candidate, from a run of every cell of the upgrades that exists.

    `checker` runs each regression once more.
    """
    results = _by_case_and_cell((*run.results, *run.golden_cells))
    specs = run.plan.subjects
    names = [spec.case.name for spec in specs]
    compared = []
    for upgrade in upgrades:
        for cell_pair in upgrade.cell_pairs:
            if not cell_pair.absent and not excused_gap(cell_pair, names, results):
                compared.append(cell_pair)
    checker.measure_noise([spec for spec in specs if _needs_noise(spec, compared, results, checker)])
    changes: Changes = {}
    for cell_pair in compared:
        changes[cell_pair] = {spec.case.name: _change(spec, cell_pair, results, checker) for spec in specs}
    _confirm_regressions(changes, specs, checker)
    candidates = tuple(_candidate(upgrade, changes, names, results, waivers, strict) for upgrade in upgrades)
    baseline = str(upgrades[0].baseline)
    folder = str(run.folder or "")
    return Qualification(baseline, candidates, folder, strict=strict, unused_waivers=waivers.unused())


def _by_case_and_cell(results: Sequence[Result]) -> Results:
    return {(result.case, result.cell): result for result in results}


def _needs_noise(spec: CaseSpec, cell_pairs: Sequence[CellPair], results: Results, checker: Checker) -> bool:
    """Whether a baseline misses the automatic golden by the user's limit, which may be only noise."""
    if not has_no_named_golden(spec):
        return False
    tolerance = settings_for(spec.case, spec.tolerance, checker.blobs).tolerance
    if not any(tolerance.rule(port.name).is_stated for port in spec.case.model.outputs):
        return False
    for cell_pair in cell_pairs:
        before = results[spec.case.name, cell_pair.before]
        after = results[spec.case.name, cell_pair.after]
        if before.verdict.differences and before.outcome.outputs != after.outcome.outputs:
            return True
    return False


def _change(spec: CaseSpec, cell_pair: CellPair, results: Results, checker: Checker) -> CaseChange:
    """Return what became of one case on one platform."""
    before = results[spec.case.name, cell_pair.before]
    after = results[spec.case.name, cell_pair.after]
    found = _change_between(spec, before, after, checker)
    if found.change.change in BLOCKING and before.status in FAILING and after.status == "pass":
        return _as_fix_of_later_runs(spec, before, after, checker) or found
    return found


def _as_fix_of_later_runs(
    spec: CaseSpec, before: Result, after: Result, checker: Checker
) -> CaseChange | None:
    """Return a fix if the candidate gives what the baseline does when each data set is its first run."""
    first_runs = checker.without_history(spec, before) if len(spec.case.data_sets) > 1 else None
    if first_runs is None:
        return None
    found = _change_between(spec, first_runs, after, checker)
    if found.change.change not in ("identical", "within-tolerance"):
        return None
    detail = "The baseline fails in a session's later runs, and the candidate gives what its first runs do."
    return replace(found, change=replace(found.change, change="fixed", before=before.status, detail=detail))


def _change_between(spec: CaseSpec, before: Result, after: Result, checker: Checker) -> CaseChange:
    """Gather what comparing the two results needs, and compare them."""
    if spec.tolerance.metric_names():
        _measure_against_baseline(spec, before, after, checker)
    if needs_regions(spec, checker.evidence_for(spec).golden, before, after):
        checker.judge([(spec, {after.cell: (after.outcome,)})], as_golden(spec, before))  # to gather them
    trial = Trial(spec, checker.evidence_for(spec), before, after, checker.blobs)
    return CaseChange(trial.change(), (trial,))


def _measure_against_baseline(spec: CaseSpec, before: Result, after: Result, checker: Checker) -> None:
    """Take the user's metrics of every run of the candidate, with each run of the baseline as the golden."""
    for outcome in (before.outcome, *before.repeats):
        for run in (outcome, second_runs.second_alone(spec.case, outcome)):
            golden = as_golden(spec, replace(before, outcome=run))
            checker.metrics.gather(spec, golden, (after.outcome, *after.repeats))


def _confirm_regressions(changes: Changes, specs: Sequence[CaseSpec], checker: Checker) -> None:
    """Run each regression again, and mark it in `changes` as unsettled unless it shows again.

    Both sides run, since a stored pass of the baseline can be as much luck as the failure.
    """
    regressions = []
    to_run = []
    for spec in specs:
        cells = []
        for cell_pair, by_case in changes.items():
            if by_case[spec.case.name].change.change == "regressed":
                regressions.append((spec, cell_pair))
                cells += cell_pair.cells
        if cells:
            to_run.append((spec, cells))
    if not regressions:
        return
    checker.progress.say("Confirming each regression with a fresh run")
    fresh_results = _by_case_and_cell(checker.check_each(to_run, fresh=True))
    for spec, cell_pair in regressions:
        second = _change(spec, cell_pair, fresh_results, checker)
        changes[cell_pair][spec.case.name] = _with_fresh_run(changes[cell_pair][spec.case.name], second)


def _with_fresh_run(first: CaseChange, second: CaseChange) -> CaseChange:
    """Return a regression as its fresh run leaves it. A waiver must accept what either of them shows."""
    fresh = second.change
    if fresh.change in BLOCKING:
        first = replace(first, trials=(*first.trials, *second.trials))
    if fresh.change == "regressed":
        return first
    detail = (
        f"A fresh run did not confirm the regression (baseline: {fresh.before}, "
        f"candidate: {fresh.after}). At first: {first.change.detail}"
    )
    return replace(first, change=replace(first.change, change="unsettled", detail=detail))


def _candidate(
    upgrade: Upgrade,
    all_changes: Changes,
    names: Sequence[str],
    results: Results,
    waivers: WaiverList,
    strict: bool,
) -> Candidate:
    """Sum up one candidate's changes and gaps on all its platforms, as the waivers leave them."""
    rulings: list[Ruling] = []
    waived: list[Waived] = []
    gaps: list[Gap] = []
    for cell_pair in upgrade.cell_pairs:
        found = all_changes.get(cell_pair, {}).values()
        rulings_here = [rule_on(each, cell_pair.after, waivers) for each in found]
        waived_here = waive_absent(cell_pair, names, waivers) if cell_pair.absent else []
        for ruling in rulings_here:
            waived_here += ruling.waived
        changes_here = [ruling.change for ruling in rulings_here]
        gaps += gaps_on_platform(cell_pair, changes_here, names, results, Terms(strict, waived_here))
        rulings += rulings_here
        waived += waived_here
    changes = [ruling.change for ruling in rulings]
    changes.sort(key=lambda change: _KINDS.index(change.change))
    counts = Counter(change.change for change in changes)
    any_compared = any(map(is_compared, changes))
    return Candidate(
        cell=str(upgrade.candidate),
        decision=_decision(counts, any_compared, gaps),
        summary=_summary(counts, any_compared, gaps),
        counts=dict(counts),
        changes=tuple(change for change in changes if change.change in _LISTED),
        within_tolerance=tuple(change for change in changes if change.change == "within-tolerance"),
        not_covered=tuple(gaps),
        platforms={str(cell_pair.after): str(cell_pair.before) for cell_pair in upgrade.cell_pairs},
        operators=_counts_by_operator(changes),
        waived=tuple(waived),
        waivers_needed=tuple(ruling.proposal for ruling in rulings if ruling.proposal),
    )


def _decision(counts: Counter[Kind], any_compared: bool, gaps: Sequence[Gap]) -> Decision:
    if counts["regressed"]:
        return "no-go"
    if counts["unsettled"] or not any_compared or any(gap.blocking for gap in gaps):
        return "incomplete"
    return "go"


def _summary(counts: Counter[Kind], any_compared: bool, gaps: Sequence[Gap]) -> str:
    phrases = [f"{number:,} {_WORDS.get(kind, kind)}" for kind, number in counts.items()]
    if not any_compared:
        phrases.append("nothing compared")
    elif any(gap.blocking and not gap.cases for gap in gaps):
        phrases.append("not every platform covered")
    elif any(gap.blocking for gap in gaps):
        phrases.append("not all compared")
    return ", ".join(phrases)


def _counts_by_operator(changes: Sequence[Change]) -> dict[str, dict[Kind, int]]:
    counts: dict[str, Counter[Kind]] = {}
    for change in changes:
        if change.operator:
            counts.setdefault(change.operator, Counter())[change.change] += 1
    return {operator: dict(counts[operator]) for operator in sorted(counts)}
