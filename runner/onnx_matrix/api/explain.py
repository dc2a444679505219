"""`explain`: find out why a case fails on a cell."""

import math
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from onnx_matrix import runtimes, scope
from onnx_matrix.api import report_files, selection, speed_limits
from onnx_matrix.api.checkers import open_checker
from onnx_matrix.api.options import Options
from onnx_matrix.api.selection import Targets, Texts
from onnx_matrix.api.speed_limits import Speed
from onnx_matrix.cell import Cell
from onnx_matrix.collector import releases
from onnx_matrix.collector.plan import CaseSpec, Plan
from onnx_matrix.diagnosis.findings import DEFAULT_BUDGET, STEPS, Explanation
from onnx_matrix.errors import UsageError, nearest
from onnx_matrix.execution import Request
from onnx_matrix.matrix import Catalogue, GoldenChoice

if TYPE_CHECKING:
    from onnx_matrix.collector.checker import Checker
    from onnx_matrix.collector.results import Run


def explain(
    case: Targets,
    on: str | None = None,
    options: Options | None = None,
    *,
    good: str | None = None,
    steps: Collection[str] = STEPS,
    budget: float = DEFAULT_BUDGET,
    speed: Speed = False,
    measure: Texts = (),
) -> Explanation:
    """Explain why one case fails on one cell, within about `budget` seconds, and write a bundle.

    With `speed` or `measure`, explain why it is worse than on `good`, or than on an older release.
    """
    from onnx_matrix.reports.answers.explanation import document

    options = options or Options()
    explanation, run = explain_with_run(case, on, options, good, steps, budget, speed, measure)
    report_files.write(options, lambda: document(explanation, run))
    return explanation


@scope.opened()
def explain_with_run(
    case: Targets,
    on: str | None,
    options: Options,
    good: str | None,
    steps: Collection[str],
    budget: float,
    speed: Speed = False,
    measure: Texts = (),
) -> tuple[Explanation, "Run"]:
    """Do as `explain` does, and also return the first run, for the reports."""
    for step in steps:
        if step not in STEPS:
            raise UsageError(f"'{step}' is not a step.", nearest(step, STEPS))
    if not 0 < budget < math.inf:
        raise UsageError(f"--budget cannot be {budget}.", "Give a number of seconds above 0.")
    matrix = selection.select(case, (), options)
    measures = tuple(speed_limits.choose(matrix, speed, measure))
    catalogue = releases.catalogue_of(matrix)
    if on is None and (measures or matrix.cases[0].golden.kind != "model"):
        raise UsageError("No cell was named.", "Add the one that fails, as in --on ort@1.20.1.")
    cell = catalogue.cell(on or "ort@latest")
    good_cell = _good_cell(good, cell, catalogue) if good else None
    if good_cell and runtimes.same_cell(good_cell, cell):
        raise UsageError(f"--on and --good are both {cell}.", "Name another cell, or leave --good out.")
    # The first runs that confirm a fault go two at a time, and so do the two sides of a reduction.
    with open_checker(matrix, options, warm=[cell], workers=2) as checker:
        from onnx_matrix.api.specs import load_one_spec, settle_specs
        from onnx_matrix.collector.runs import run_plan
        from onnx_matrix.diagnosis.explain import explain as explain_result

        spec = load_one_spec(matrix, options)
        (spec,) = settle_specs([spec], matrix, checker)
        if good_cell and spec.golden.kind == "auto" and not spec.case.has_expected:
            words = (*spec.words, "--golden", str(good_cell))
            spec = replace(spec, golden=GoldenChoice("cell", good_cell), words=words)
            _take_golden_from_copy(checker, spec, good_cell)
        run = run_plan(Plan((spec,), (cell,)), checker, Path(options.results))
        assert run.folder
        (first,) = run.results + run.golden_cells
        if measures:
            from onnx_matrix.diagnosis.speed.explain import explain as explain_speed

            explanation = explain_speed(
                checker,
                spec,
                first,
                limits=speed_limits.of_all(matrix, speed),
                measures=measures,
                good=good_cell,
                steps=steps,
                budget=budget,
                folder=run.folder,
            )
            return explanation, run
        explanation = explain_result(
            checker,
            spec,
            first,
            good=good_cell,
            others=matrix.cells,
            steps=steps,
            budget=budget,
            repeat=options.repeat,
            folder=run.folder,
        )
    return explanation, run


def _take_golden_from_copy(checker: "Checker", spec: CaseSpec, good: Cell) -> None:
    """If the good cell refuses only the model's stamp, make the golden of its run of the restamped copy."""
    checker.gather_goldens([spec])
    if checker.evidence_for(spec).golden.witness:
        return
    checker.run_requests([Request(good, spec.case)])
    if copy := checker.restamper.copy_taken_by(good, spec.case):
        restamped = replace(spec, case=copy.of(spec.case))
        checker.gather_goldens([restamped])
        checker.evidence.set_golden(spec, checker.evidence_for(restamped).golden)


def _good_cell(text: str, bad: Cell, catalogue: Catalogue) -> Cell:
    """Return the cell that --good names. A bare version keeps the failing cell's platform and options."""
    is_version = text[0].isdigit() or text in ("latest", *catalogue.builds)
    return selection.cell_at_version(text, bad, catalogue) if is_version else catalogue.cell(text)
