"""`qualify`."""

from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.api import selection
from onnx_matrix.api.checkers import open_lab
from onnx_matrix.api.options import Options
from onnx_matrix.api.run import keep_answer
from onnx_matrix.api.selection import Paths, Texts
from onnx_matrix.collector import Run, releases
from onnx_matrix.collector.folder import writing_to
from onnx_matrix.collector.runs import carry_out
from onnx_matrix.qualification import FILE, Qualification
from onnx_matrix.qualification.decision import decide
from onnx_matrix.qualification.upgrades import plan_moves


def qualify(
    targets: Paths, from_: str, to: Texts, options: Options | None = None, *, explain: bool = False
) -> Qualification:
    """Decide, for each candidate in `to`, whether the cases allow a move to it from the cell `from_`."""
    return qualify_with_run(targets, from_, to, options or Options(), explain=explain)[0]


def qualify_with_run(
    targets: Paths, from_: str, to: Texts, options: Options, *, explain: bool = False
) -> tuple[Qualification, Run]:
    matrix = selection.select(targets, (), options)
    moves = plan_moves(matrix, from_, selection.listed(to), releases.catalogue_of(matrix))
    legs = [leg for move in moves for leg in move.legs]
    cells = tuple(dict.fromkeys(cell for leg in legs for cell in leg.cells))
    required = {cell for leg in legs if not leg.optional for cell in leg.cells}
    matrix = replace(matrix, cells=cells, optional=tuple(cell for cell in cells if cell not in required))
    plan = selection.make_plan(matrix, options)
    with open_lab(matrix, options) as lab:
        run = carry_out(plan, lab, Path(options.results))
        assert run.folder
        with writing_to(run.folder):
            keep_answer(run)
        notes = {subject.case.name: subject.case.notes for subject in plan.subjects if subject.case.notes}
        found = replace(decide(moves, run, lab), notes_by_case=notes)
        _save(found)  # now, so that an interrupted explanation does not cost it
        if explain:
            from onnx_matrix.qualification.explanations import explain_regressions

            found = replace(found, explanations=explain_regressions(found, run, lab))
            _save(found)
    return found, run


def _save(found: Qualification) -> None:
    with writing_to(Path(found.folder)):
        storage.save(Path(found.folder) / FILE, found)
