"""`qualify`."""

from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.api import selection
from onnx_matrix.api.checkers import open_checker
from onnx_matrix.api.options import Options
from onnx_matrix.api.run import keep_answer
from onnx_matrix.api.selection import Paths, Texts
from onnx_matrix.api.specs import make_plan
from onnx_matrix.collector import Run, releases
from onnx_matrix.collector.folder import writing_to
from onnx_matrix.collector.runs import run_plan
from onnx_matrix.qualification import FILE, Qualification
from onnx_matrix.qualification.decision import decide
from onnx_matrix.qualification.upgrades import plan_upgrades


def qualify(
    targets: Paths, from_: str, to: Texts, options: Options | None = None, *, explain: bool = False
) -> Qualification:
    """Decide, for each candidate in `to`, whether the cases allow a move to it from the cell `from_`."""
    return qualify_with_run(targets, from_, to, options or Options(), explain=explain)[0]


def qualify_with_run(
    targets: Paths, from_: str, to: Texts, options: Options, *, explain: bool = False
) -> tuple[Qualification, Run]:
    matrix = selection.select(targets, (), options)
    upgrades = plan_upgrades(matrix, from_, selection.listed(to), releases.catalogue_of(matrix))
    cell_pairs = [cell_pair for upgrade in upgrades for cell_pair in upgrade.cell_pairs]
    cells = tuple(dict.fromkeys(cell for cell_pair in cell_pairs for cell in cell_pair.cells))
    required = {cell for cell_pair in cell_pairs if not cell_pair.optional for cell in cell_pair.cells}
    matrix = replace(matrix, cells=cells, optional=tuple(cell for cell in cells if cell not in required))
    plan = make_plan(matrix, options)
    with open_checker(matrix, options) as checker:
        run = run_plan(plan, checker, Path(options.results))
        assert run.folder
        with writing_to(run.folder):
            keep_answer(run)
        notes = {spec.case.name: spec.case.notes for spec in plan.subjects if spec.case.notes}
        found = replace(decide(upgrades, run, checker), notes_by_case=notes)
        _save(found)  # now, so that an interrupted explanation does not cost it
        if explain:
            from onnx_matrix.qualification.explanations import explain_regressions

            found = replace(found, explanations=explain_regressions(found, run, checker))
            _save(found)
    return found, run


def _save(found: Qualification) -> None:
    with writing_to(Path(found.folder)):
        storage.save(Path(found.folder) / FILE, found)
