"""The document for the report files of `collect`, which gives again a diagnosis in the run's folder."""

from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.collector.folder import RUN, Header
from onnx_matrix.collector.plan import Plan
from onnx_matrix.collector.results import Run
from onnx_matrix.diagnosis.findings import BISECTION, EXPLANATION, Bisection, Explanation
from onnx_matrix.hunts.records import HUNT, Hunt
from onnx_matrix.qualification import FILE as QUALIFICATION
from onnx_matrix.qualification import Qualification
from onnx_matrix.reports.answers import bisection, explanation, hunt, qualification
from onnx_matrix.reports.answers import run as run_answer
from onnx_matrix.reports.document import Document
from onnx_matrix.tolerance import Tolerance


def document(run: Run) -> Document:
    """Give the stored diagnosis's document, or the run's own if there is none or it was judged anew."""
    diagnosis = _read_diagnosis(run, run.folder) if run.folder else None
    if run.folder is None or diagnosis is None:
        return run_answer.document(run)
    if _tolerances(storage.load(run.folder / RUN, Header).plan) == _tolerances(run.plan):
        return diagnosis
    plain = run_answer.document(run)
    notice = f"What `{diagnosis.command}` found is left out: it rests on another tolerance."
    return replace(plain, warnings=(notice, *plain.warnings))


def _read_diagnosis(run: Run, folder: Path) -> Document | None:
    if (folder / HUNT).exists():
        return hunt.document(storage.load(folder / HUNT, Hunt), run)
    if (folder / QUALIFICATION).exists():
        return qualification.document(storage.load(folder / QUALIFICATION, Qualification), run)
    if (folder / EXPLANATION).exists():
        return explanation.document(storage.load(folder / EXPLANATION, Explanation), run)
    if (folder / BISECTION).exists():
        return bisection.document(storage.load(folder / BISECTION, Bisection), run)
    return None


def _tolerances(plan: Plan) -> list[Tolerance]:
    """Return the cases' tolerances in the form that `collect` gives them when it changes nothing."""
    return [Tolerance().over(spec.tolerance) for spec in plan.subjects]
