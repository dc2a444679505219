"""Judging stored runs again, and merging several into one.

Runs are merged only where their terms are the same. Each outcome is judged by the golden and the
expectations of its own run, so that no run can excuse another's failure.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from onnx_matrix.cell import VARIABLE_PREFIX, Cell
from onnx_matrix.collector.plan import CaseSpec, Plan
from onnx_matrix.collector.results import ABSENT_HARDWARE, Result, Run, assemble, judged
from onnx_matrix.collector.stored_runs import FoundRuns, StoredBlobs, StoredRun
from onnx_matrix.errors import StoredFileError
from onnx_matrix.evidence import goldens
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import FAILING, Evidence, Golden
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Tolerance
from onnx_matrix.values import Values

_NOT_RUN = Outcome(
    "unavailable",
    reason="not-run",
    detail="No outcome is stored: its part of the run is missing or was interrupted. Run it again.",
)
_CONDITIONS = ("cpu", "gpu", "wheel")
_SEPARATELY = "Collect these runs separately."


@dataclass(frozen=True)
class _Entry:
    """What one run holds for one case on one cell."""

    run: StoredRun
    evidence: Evidence
    outcomes: Sequence[Outcome]


def collect(found: FoundRuns, override: Tolerance) -> Run:
    runs = found.runs
    plan = _merged_plan(runs, override)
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

    notes = list(found.notes)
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
                    entry = _merged(spec, cell, entries[cell], entry, blobs, notes)
                entries[cell] = entry
        by_cell = _judge(spec, entries, blobs)
        results += [(entry.run, by_cell[cell]) for cell, entry in entries.items()]
        failing = [entries[cell].evidence for cell, result in by_cell.items() if result.status in FAILING]
        shown_evidence[name] = failing[0] if failing else evidence[runs_of[name][-1]]

    folder = runs[0].folder if len(runs) == 1 else None
    held = _held_to_own_expectations(results, plan, blobs)
    merged = assemble(replace(plan, expect=()), held, shown_evidence, blobs, folder)
    return replace(merged, plan=plan, notes=tuple(notes))


def _evidence_by_run(spec: CaseSpec, stored: dict[StoredRun, Evidence | None]) -> dict[StoredRun, Evidence]:
    """Each run's own evidence for a case. Only what a run lacks is taken from the others."""
    entries = {run: entry for run, entry in stored.items() if entry}
    with_outputs = {run: entry.golden for run, entry in entries.items() if entry.golden.witness}
    _require_one_golden(spec, with_outputs)
    spare_golden = goldens.own_golden(spec.case) if _has_own_golden(spec) else goldens.NOT_MADE
    spare_noise = None
    for entry in entries.values():
        if entry.golden.witness or not spare_golden.witness:
            spare_golden = entry.golden
        spare_noise = entry.noise or spare_noise
    evidence = {}
    for run, own in stored.items():
        noise = own.noise if own else None
        evidence[run] = Evidence(with_outputs.get(run, spare_golden), noise or spare_noise)
    return evidence


def _has_own_golden(spec: CaseSpec) -> bool:
    return spec.case.has_expected and not spec.golden.insist


def _outputs(golden: Golden) -> list[tuple[Values, ...]]:
    return [side.outputs for side in (golden.witness, golden.rival) if side]


def _require_one_golden(spec: CaseSpec, by_run: dict[StoredRun, Golden]) -> None:
    """A golden that is computed can differ from machine to machine. One that is read from a file may not."""
    if spec.golden.kind not in ("recorded", "outputs") or not by_run:
        return
    first = next(iter(by_run))
    for run, golden in by_run.items():
        if _outputs(golden) != _outputs(by_run[first]):
            raise _unlike(spec, "another golden", run, first, _SEPARATELY)


def _merged(
    spec: CaseSpec, cell: Cell, earlier: _Entry, later: _Entry, blobs: Blobs, notes: list[str]
) -> _Entry:
    """What counts where two runs have the same case and cell. A failure that gives way is noted."""
    if not later.outcomes or not earlier.outcomes:
        return later if later.outcomes else earlier
    if later.outcomes[0].reason in ABSENT_HARDWARE:
        return earlier
    before = _judge(spec, {cell: earlier}, blobs)[cell].status
    after = _judge(spec, {cell: later}, blobs)[cell].status
    if before in FAILING and _outputs(earlier.evidence.golden) != _outputs(later.evidence.golden):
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
    for expectation in entry.run.header.plan.expect:
        applies = spec.case.name in expectation.cases and expectation.cells.matches(cell)
        if applies and expectation.status == status:
            return status in FAILING
    return False


def _conditions(outcome: Outcome) -> dict[str, str]:
    """The hardware, the build and the variables that it ran under."""
    ran = outcome.ran
    return {key: ran[key] for key in ran if key in _CONDITIONS or key.startswith(VARIABLE_PREFIX)}


def _judge(spec: CaseSpec, entries: dict[Cell, _Entry], blobs: Blobs) -> dict[Cell, Result]:
    """Cells with equal evidence are judged together, so that equal outputs are compared once."""
    distinct: list[Evidence] = []
    groups: dict[int, dict[Cell, Sequence[Outcome]]] = defaultdict(dict)
    for cell, entry in entries.items():
        if entry.evidence not in distinct:
            distinct.append(entry.evidence)
        is_complete = len(entry.outcomes) >= entry.run.header.plan.repeat
        groups[distinct.index(entry.evidence)][cell] = entry.outcomes if is_complete else [_NOT_RUN]
    results = {}
    for number, outcomes in groups.items():
        for result in judged(spec, distinct[number], outcomes, blobs):
            results[result.cell] = result
    return results


def _held_to_own_expectations(
    results: Sequence[tuple[StoredRun, Result]], plan: Plan, blobs: Blobs
) -> list[Result]:
    """The results in the same order, each with what the `expect` of its own run says of it."""
    plans = {run.header.fingerprint: run.header.plan for run, _ in results}
    held = {}
    for fingerprint, own_plan in plans.items():
        own = [result for run, result in results if run.header.fingerprint == fingerprint]
        assembled = assemble(replace(plan, expect=own_plan.expect), own, {}, blobs, None)
        for result in (*assembled.results, *assembled.golden_cells):
            held[result.case, result.cell] = result
    return [held[result.case, result.cell] for _, result in results]


def _merged_plan(runs: Sequence[StoredRun], override: Tolerance) -> Plan:
    _require_parts_of_one_run([run for run in runs if run.header.part])
    specs: dict[str, tuple[StoredRun, CaseSpec]] = {}
    for run in runs:
        for stored in run.header.plan.subjects:
            spec = replace(stored, tolerance=override.over(stored.tolerance))
            if spec.case.name in specs:
                _require_same_terms(spec, run, *specs[spec.case.name])
            specs[spec.case.name] = (run, spec)
    plans = {run.header.fingerprint: run.header.plan for run in runs}.values()
    # A cell is known by its name: the path of its build can differ from machine to machine.
    cells: dict[str, Cell] = {}
    required = set()
    for plan in plans:
        cells |= {str(cell): cell for cell in plan.cells}
        required |= set(map(str, plan.cells)) - set(map(str, plan.optional))
    return Plan(
        tuple(spec for _, spec in specs.values()),
        tuple(cells.values()),
        tuple(cell for name, cell in cells.items() if name not in required),
        tuple(expectation for plan in plans for expectation in plan.expect),
        min(plan.repeat for plan in plans),
    )


def _require_same_terms(spec: CaseSpec, run: StoredRun, other_run: StoredRun, other: CaseSpec) -> None:
    if spec.content() != other.content():
        raise _unlike(spec, "another model or other data", run, other_run, _SEPARATELY)
    if _rules(spec) != _rules(other):
        remedy = "Collect these runs separately, or give them one tolerance with --atol and --rtol."
        raise _unlike(spec, "another tolerance", run, other_run, remedy)
    if _golden_choice(spec) != _golden_choice(other):
        raise _unlike(spec, "another golden", run, other_run, _SEPARATELY)


def _rules(spec: CaseSpec) -> list[object]:
    """What each output is held to. A data.json counts only where no limit is stated."""
    rules = [spec.tolerance.rule(port.name) for port in spec.case.model.outputs]
    own_limits = [spec.tolerance.names_limits_for(port.name) for port in spec.case.model.outputs]
    needs_data_json = not all(rule.is_stated for rule in rules)
    return [rules, own_limits, spec.case.tolerance if needs_data_json else None]


def _golden_choice(spec: CaseSpec) -> tuple[str, str]:
    """The same on every machine, so it holds no path."""
    if _has_own_golden(spec):
        return "expected", ""
    return spec.golden.kind, str(spec.golden.cell)


def _unlike(spec: CaseSpec, what: str, run: StoredRun, other: StoredRun, remedy: str) -> StoredFileError:
    return StoredFileError(f"'{spec.case.name}' has {what} in {run.folder} than in {other.folder}.", remedy)


def _require_parts_of_one_run(parts: Sequence[StoredRun]) -> None:
    for part in parts:
        if part.header.fingerprint != parts[0].header.fingerprint:
            difference = _difference(part.header.plan, parts[0].header.plan)
            raise StoredFileError(
                f"{part.folder} and {parts[0].folder} are parts of different runs: {difference}.",
                "Run every part from the same matrix, models and inputs.",
            )


def _difference(one: Plan, other: Plan) -> str:
    if odd := set(map(str, one.cells)) ^ set(map(str, other.cells)):
        return f"only one has {min(odd)}"
    if changed := _contents(one) ^ _contents(other):
        return f"the model or the data of '{min(changed)[0]}' differs"
    return "their tolerances, goldens, builds or expectations differ"


def _contents(plan: Plan) -> set[tuple[str, str]]:
    return {(spec.case.name, spec.content()) for spec in plan.subjects}
