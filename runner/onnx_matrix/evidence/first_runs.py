"""Keeps a fault of a session's later runs out of a golden that has no second witness."""

from dataclasses import replace

from onnx_matrix import storage
from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.evidence.runner import EvidenceRunner
from onnx_matrix.execution import Outcome
from onnx_matrix.judging.comparison import compare
from onnx_matrix.judging.settings import settings_for
from onnx_matrix.tolerance import Tolerance
from onnx_matrix.values import Values


def without_history(
    cell: Cell | None, case: Case, outcome: Outcome, evidence_runner: EvidenceRunner
) -> Outcome:
    """Return the cell's outcome, with each data set as a session's first run gives it.

    The last data set that the session came to is run alone. Only if that changes it are all run alone.
    """
    if cell is None or cell.runtime == "reference" or not outcome.outputs or case.has_steps:
        return outcome
    if outcome.second_run is not None and _differ(case, outcome.second_run, outcome.outputs[0]):
        return replace(outcome, second_run=None, second_generator="")
    last = min(len(outcome.outputs), len(case.data_sets) - 1)
    if last == 0 or outcome.state == "timeout" or all(port.random for port in case.model.outputs):
        return outcome
    jobs = [(cell, replace(case, data_sets=(data_set,))) for data_set in case.data_sets]
    (alone,) = evidence_runner.run([jobs[last]])
    if alone.state != "ok":
        return outcome
    if outcome.state == "ok" and not _differ(jobs[last][1], outcome.outputs[last], alone.outputs[0]):
        return outcome
    evidence_runner.log(f"{case.name}: later runs differ on {cell}, so each data set gets a session")
    return _joined(evidence_runner.run(jobs))


def _differ(case: Case, later: Values, first: Values) -> bool:
    """Whether two runs on one data set differ by the default rule. Random outputs are left to chance."""
    if later == first:
        return False
    settings = settings_for(replace(case, tolerance=None), Tolerance(), storage.cached_blobs())
    return bool(compare([later], [first], replace(settings, looks=False, own_draws=True)).differences)


def _joined(first_runs: list[Outcome]) -> Outcome:
    """Return one outcome of the data sets' first runs, or the first failure among them."""
    for outcome in first_runs:
        if outcome.state != "ok":
            return outcome
    outputs = tuple(outcome.outputs[0] for outcome in first_runs)
    # Each of these sessions drew from the start of its seeds, as no cell does in its later runs.
    return Outcome("ok", outputs, ran=first_runs[0].ran)
