"""An explanation for each distinct regression."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix.cell import Cell
from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import Result, Run
from onnx_matrix.diagnosis.explain import explain
from onnx_matrix.diagnosis.findings import Explanation
from onnx_matrix.evidence.recorded import folder_name
from onnx_matrix.judging import FAILING
from onnx_matrix.matrix import GoldenChoice
from onnx_matrix.qualification.baseline import as_golden
from onnx_matrix.qualification.candidates import Change, Qualification, Timed
from onnx_matrix.tolerance import SpeedMeasure


def explain_regressions(qualification: Qualification, run: Run, checker: Checker) -> tuple[Explanation, ...]:
    """Explain each distinct regression, on the oldest candidate and the first platform that shows it."""
    results = {(result.case, str(result.cell)): result for result in (*run.results, *run.golden_cells)}
    changes: list[Change | Timed] = [group[0] for group in qualification.distinct("regressed")]
    changes += qualification.losses()
    explanations = []
    taken_names = set()
    for number, change in enumerate(changes, 1):
        checker.progress.say(f"Explaining {change.case} on {change.cell} ({number} of {len(changes)})")
        name = folder_name(change.case)
        if name.lower() in taken_names:
            name += f"-{number}"
        taken_names.add(name.lower())
        folder = Path(qualification.folder) / "explanations" / name
        spec = run.subject(change.case)
        before = results[change.case, change.baseline]
        after = results[change.case, change.cell]
        if isinstance(change, Timed):
            explanations.append(
                _explain_loss(spec, before, after, change.measure, _limits(qualification), checker, folder)
            )
        else:
            explanations.append(_explain_regression(spec, before, after, run.plan.cells, checker, folder))
    return tuple(explanations)


def _limits(qualification: Qualification) -> dict[SpeedMeasure, float]:
    return {row.measure: row.limit for candidate in qualification.candidates for row in candidate.speed}


def _explain_loss(
    spec: CaseSpec,
    before: Result,
    after: Result,
    measure: SpeedMeasure,
    limits: dict[SpeedMeasure, float],
    checker: Checker,
    folder: Path,
) -> Explanation:
    from onnx_matrix.diagnosis.speed.explain import explain as explain_speed

    if before.status in FAILING:
        # A qualification times a baseline whose values are wrong. Here they become the golden.
        golden = GoldenChoice("cell", before.cell, insist=True)
        spec = replace(spec, golden=golden)
        (after,) = checker.check([spec], [after.cell])
    return explain_speed(
        checker, spec, after, limits=limits, measures=[measure], good=before.cell, folder=folder
    )


def _explain_regression(
    spec: CaseSpec, before: Result, after: Result, others: Sequence[Cell], checker: Checker, folder: Path
) -> Explanation:
    golden = None
    good = None
    if before.status == "pass" and after.status in FAILING:
        good = before.cell
    elif before.outcome.state == "ok" and (after.outcome.state == "ok" or before.status not in FAILING):
        # The golden does not show this regression, so the baseline's outputs take its place.
        good = before.cell
        golden = as_golden(spec, before)
        spec = replace(spec, golden=GoldenChoice("cell", before.cell, insist=True))
    # Without its repeats, since `explain` makes its own.
    (first,) = checker.judge([(spec, {after.cell: (after.outcome,)})], golden)
    return explain(checker, spec, first, golden=golden, good=good, others=others, folder=folder)
