"""`qualify`: decide whether the cases allow a move to another release."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from onnx_matrix import scope, storage
from onnx_matrix.api import report_files, selection
from onnx_matrix.api.checkers import open_checker
from onnx_matrix.api.options import Options
from onnx_matrix.api.run import write_results_json
from onnx_matrix.api.selection import Targets, Texts
from onnx_matrix.api.specs import make_plan, settle_plan
from onnx_matrix.cell import Cell
from onnx_matrix.collector import releases
from onnx_matrix.collector.folder import writing_to
from onnx_matrix.collector.results import Run
from onnx_matrix.collector.runs import run_plan
from onnx_matrix.matrix import Matrix
from onnx_matrix.matrix.waivers import Policy
from onnx_matrix.qualification import FILE, Qualification
from onnx_matrix.qualification.decision import decide
from onnx_matrix.qualification.upgrades import Upgrade, plan_upgrades
from onnx_matrix.qualification.waiver_list import WaiverList
from onnx_matrix.tolerance import SPEED_LIMITS

# Each has the keys of a waiver in matrix.yaml.
Waivers = Sequence[Mapping[str, object]]
# Whether to measure speed, or the limits to measure it with.
Speed = bool | Mapping[str, float] | None


def qualify(
    targets: Targets,
    from_: str,
    to: Texts,
    options: Options | None = None,
    *,
    explain: bool = False,
    strict: bool | None = None,
    waive: Waivers = (),
    speed: Speed = None,
) -> Qualification:
    """Decide, for each candidate in `to`, whether the cases allow a move to it from the cell `from_`.

    `strict` and `speed` take the place of the matrix's, and `waive` adds to its waivers.
    """
    from onnx_matrix.reports.answers.qualification import document

    options = options or Options()
    qualification, run = qualify_with_run(
        targets, from_, to, options, explain=explain, strict=strict, waive=waive, speed=speed
    )
    report_files.write(options, lambda: document(qualification, run))
    return qualification


@scope.opened()
def qualify_with_run(
    targets: Targets,
    from_: str,
    to: Texts,
    options: Options,
    *,
    explain: bool = False,
    strict: bool | None = None,
    waive: Waivers = (),
    speed: Speed = None,
) -> tuple[Qualification, Run]:
    """Do as `qualify` does, and also return the run, for the reports."""
    matrix = selection.select(targets, (), options)
    policy = _policy(matrix, strict, waive, speed)
    catalogue = releases.catalogue_of(matrix)
    upgrades = plan_upgrades(matrix, from_, selection.as_strings(to), catalogue)
    matrix = _with_cells_of(upgrades, matrix)
    plan = make_plan(matrix, options)
    names = [spec.case.name for spec in plan.subjects]
    waivers = WaiverList(policy, names, _candidate_cells(upgrades), catalogue, datetime.now(UTC).date())
    with open_checker(matrix, options) as checker:
        plan = settle_plan(plan, matrix, checker)
        run = run_plan(plan, checker, Path(options.results))
        write_results_json(run)
        cases = [spec.case for spec in plan.subjects]
        qualification = replace(
            decide(upgrades, run, checker, waivers, strict=policy.strict),
            matrix=matrix.path,
            keys_to_add=policy.keys_to_add,
            indent=policy.indent,
            notes_by_case={case.name: case.notes for case in cases if case.notes},
            not_reached={case.name: case.not_reached for case in cases if case.not_reached},
        )
        if policy.speed:
            from onnx_matrix.qualification.speed import with_speed

            qualification = with_speed(qualification, upgrades, run, checker, waivers, policy)
        _save(qualification)  # now, so that an interrupted explanation does not cost it
        if explain:
            from onnx_matrix.qualification.explanations import explain_regressions

            qualification = replace(
                qualification, explanations=explain_regressions(qualification, run, checker)
            )
            _save(qualification)
    return qualification, run


def _policy(matrix: Matrix, strict: bool | None, waive: Waivers, speed: Speed) -> Policy:
    """Return the matrix's policy with what the caller says."""
    policy = matrix.policy
    if strict is not None:
        policy = replace(policy, strict=strict)
    if speed is True:
        policy = replace(policy, speed=policy.speed or SPEED_LIMITS)
    elif speed is False:
        policy = replace(policy, speed=None)
    elif speed is not None:
        from onnx_matrix.matrix.policy_entries import read_speed_limits

        policy = replace(policy, speed=read_speed_limits(speed))
    if waive:
        from onnx_matrix.matrix.policy_entries import read_waivers

        policy = replace(policy, waivers=(*policy.waivers, *read_waivers(waive)))
    return policy


def _candidate_cells(upgrades: Sequence[Upgrade]) -> list[Cell]:
    """Return each candidate's cell on each platform, whether or not it exists."""
    return [pair.after for upgrade in upgrades for pair in upgrade.cell_pairs]


def _with_cells_of(upgrades: Sequence[Upgrade], matrix: Matrix) -> Matrix:
    """Return the matrix with the upgrades' cells. One is optional only if every pair that has it is."""
    cells: list[Cell] = []
    required: set[Cell] = set()
    for upgrade in upgrades:
        for pair in upgrade.cell_pairs:
            cells += pair.cells
            if not pair.optional:
                required.update(pair.cells)
    distinct = tuple(dict.fromkeys(cells))
    return replace(matrix, cells=distinct, optional=tuple(cell for cell in distinct if cell not in required))


def _save(qualification: Qualification) -> None:
    with writing_to(Path(qualification.folder)):
        storage.save(Path(qualification.folder) / FILE, qualification)
