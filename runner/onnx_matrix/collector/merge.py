"""Judges stored runs again, and merges several into one.

Each outcome is judged by the golden and the expectations of its own run, so that no run can excuse
another's failure.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from onnx_matrix.cell import VARIABLE_PREFIX, Cell
from onnx_matrix.collector.merged_plan import golden_outputs, has_own_golden, merge_plans, require_one_golden
from onnx_matrix.collector.plan import CaseSpec, Plan
from onnx_matrix.collector.results import Result, Run, expectations, judge_case, make_run
from onnx_matrix.collector.stored_runs import FoundRuns, StoredBlobs, StoredRun
from onnx_matrix.collector.systems import with_systems_named
from onnx_matrix.evidence import goldens
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import FAILING, Evidence
from onnx_matrix.judging.verdict import RegionCheck
from onnx_matrix.reasons import ABSENT_HARDWARE, Reason
from onnx_matrix.record import Record
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Tolerance

_NOT_RUN = Outcome(
    "unavailable",
    reason=Reason.NOT_RUN,
    detail="No outcome is stored: its part of the run is missing or was interrupted. Run it again.",
)
_CONDITIONS = ("cpu", "gpu", "wheel", "adapter")


class _Entry(Record):
    """What one run holds for one case on one cell."""

    run: StoredRun
    evidence: Evidence
    outcomes: Sequence[Outcome]


def collect(stored: FoundRuns, override: Tolerance) -> Run:
    """Judge the runs as one, with `override` laid over each case's tolerance."""
    runs = with_systems_named(stored.runs)
    plan = merge_plans(runs, override)
    blobs = StoredBlobs(runs)
    outcomes = {run: run.outcomes() for run in runs}
    stored_evidence = {run: run.evidence() for run in runs}
    runs_of: dict[str, list[StoredRun]] = defaultdict(list)
    by_name = {str(cell): cell for cell in plan.cells}
    cells_of = {}
    for run in runs:
        cells_of[run] = [by_name[str(cell)] for cell in run.header.plan.cells]
        for spec in run.header.plan.subjects:
            runs_of[spec.case.name].append(run)

    notes = list(stored.notes)
    shown_evidence: dict[str, Evidence] = {}
    results: list[tuple[StoredRun, Result]] = []
    for spec in plan.subjects:
        name = spec.case.name
        evidence = _evidence_by_run(spec, {run: stored_evidence[run].get(name) for run in runs_of[name]})
        entries: dict[Cell, _Entry] = {}
        for run in runs_of[name]:
            for cell in cells_of[run]:
                entry = _Entry(run, evidence[run], outcomes[run].get((name, str(cell)), ()))
                if cell in entries:
                    entry = _prevailing_entry(spec, cell, entries[cell], entry, blobs, notes)
                entries[cell] = entry
        by_cell = _judge(spec, entries, blobs)
        results += [(entry.run, by_cell[cell]) for cell, entry in entries.items()]
        failing = [entries[cell].evidence for cell, result in by_cell.items() if result.status in FAILING]
        shown_evidence[name] = failing[0] if failing else evidence[runs_of[name][-1]]

    folder = runs[0].folder if len(runs) == 1 else None
    marked = _apply_own_expectations(results, plan)
    merged = make_run(replace(plan, expect=()), marked, shown_evidence, blobs, folder)
    return replace(merged, plan=plan, notes=tuple(notes))


def _evidence_by_run(spec: CaseSpec, stored: dict[StoredRun, Evidence | None]) -> dict[StoredRun, Evidence]:
    """Return each run's own evidence for a case. Only what a run lacks is taken from the others."""
    entries = {run: entry for run, entry in stored.items() if entry}
    with_outputs = {run: entry.golden for run, entry in entries.items() if entry.golden.witness}
    require_one_golden(spec, with_outputs)
    spare_golden = goldens.own_golden(spec.case) if has_own_golden(spec) else goldens.NOT_MADE
    spare_noise = None
    spare_regions: dict[str, RegionCheck] = {}
    for entry in entries.values():
        if entry.golden.witness or not spare_golden.witness:
            spare_golden = entry.golden
        spare_noise = entry.noise or spare_noise
        spare_regions |= entry.regions
    evidence = {}
    for run, own in stored.items():
        noise = own.noise if own else None
        regions = own.regions if own and run in with_outputs else spare_regions
        contradictions = own.contradictions if own else {}
        measurements = own.measurements if own else {}
        golden = with_outputs.get(run, spare_golden)
        evidence[run] = Evidence(golden, noise or spare_noise, regions, contradictions, measurements)
    return evidence


def _prevailing_entry(
    spec: CaseSpec, cell: Cell, earlier: _Entry, later: _Entry, blobs: Blobs, notes: list[str]
) -> _Entry:
    """Return what counts where two runs have one case and cell. A failure that gives way is noted."""
    if not later.outcomes or not earlier.outcomes:
        return later if later.outcomes else earlier
    if later.outcomes[0].reason in ABSENT_HARDWARE:
        return earlier
    before = _judge(spec, {cell: earlier}, blobs)[cell].status
    after = _judge(spec, {cell: later}, blobs)[cell].status
    if before in FAILING and golden_outputs(earlier.evidence.golden) != golden_outputs(later.evidence.golden):
        return earlier
    was_finding = before in FAILING and not _expects(earlier, spec, cell, before)
    if was_finding and _expects(later, spec, cell, after):
        return earlier
    both_ran = earlier.outcomes[0].ran and later.outcomes[0].ran
    if both_ran and _conditions(earlier.outcomes[0]) != _conditions(later.outcomes[0]):
        # As repeats, a pass on one machine cannot hide a fault on another.
        return replace(later, outcomes=[*later.outcomes, *earlier.outcomes])
    if before in FAILING and after != before:
        notes.append(
            f"{spec.case.name} on {cell}: the {before} in {earlier.run.folder} gives way to "
            f"the later run in {later.run.folder}."
        )
    return later


def _expects(entry: _Entry, spec: CaseSpec, cell: Cell, status: str) -> bool:
    """Whether the entry's own run has an `expect` for this failure."""
    expectation = expectations(entry.run.header.plan.expect, [cell]).get((spec.case.name, cell))
    return status in FAILING and expectation is not None and expectation.status == status


def _conditions(outcome: Outcome) -> dict[str, str]:
    """Return the hardware, the build and the variables that it ran under."""
    ran = outcome.ran
    return {key: ran[key] for key in ran if key in _CONDITIONS or key.startswith(VARIABLE_PREFIX)}


def _judge(spec: CaseSpec, entries: dict[Cell, _Entry], blobs: Blobs) -> dict[Cell, Result]:
    """Judge the cells that have equal evidence together, so that equal outputs are compared once."""
    distinct: list[Evidence] = []
    groups: dict[int, dict[Cell, Sequence[Outcome]]] = defaultdict(dict)
    for cell, entry in entries.items():
        if entry.evidence not in distinct:
            distinct.append(entry.evidence)
        is_complete = len(entry.outcomes) >= entry.run.header.plan.repeat
        group = groups[distinct.index(entry.evidence)]
        group[cell] = entry.outcomes if is_complete else [_NOT_RUN]
    results = {}
    for number, outcomes in groups.items():
        for result in judge_case(spec, distinct[number], outcomes, blobs):
            results[result.cell] = result
    return results


def _apply_own_expectations(results: Sequence[tuple[StoredRun, Result]], plan: Plan) -> list[Result]:
    """Return the results in the same order, each with what the `expect` of its own run says of it."""
    plans = {run.header.fingerprint: run.header.plan for run, _ in results}
    expected = {fingerprint: expectations(own.expect, plan.cells) for fingerprint, own in plans.items()}
    marked = []
    for run, result in results:
        expectation = expected[run.header.fingerprint].get((result.case, result.cell))
        marked.append(replace(result, expectation=expectation) if expectation else result)
    return marked
