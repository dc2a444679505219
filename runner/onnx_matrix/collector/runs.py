"""Makes a run and its folder, from a plan or from the results of a search."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.folder import TENSORS, Recorder
from onnx_matrix.collector.plan import CaseSpec, Part, Plan
from onnx_matrix.collector.results import Result, Run, make_run
from onnx_matrix.errors import InputError
from onnx_matrix.execution import Request
from onnx_matrix.judging import Evidence
from onnx_matrix.storage import Blobs


def run_plan(plan: Plan, checker: Checker, root: Path, part: Part | None = None) -> Run:
    """Run the plan, or one part of it, into a new folder under `root`."""
    checker.read_goldens(plan.subjects)
    cells = part.cells if part else plan.cells
    recorder = Recorder(root, plan, part)
    try:
        results = checker.check(plan.subjects, cells, repeat=plan.repeat, on_outcome=recorder.add_outcome)
    finally:
        recorder.close()
        with_golden = [spec for spec in plan.subjects if checker.evidence.has_golden(spec)]
        recorder.write_evidence(_evidence_by_name(with_golden, checker))
    evidence = _evidence_by_name(plan.subjects, checker)
    _refuse_bad_inputs(evidence, results)
    run = make_run(replace(plan, cells=cells), results, evidence, checker.blobs, recorder.folder)
    return replace(run, is_part=part is not None)


def record_run(spec: CaseSpec, results: Sequence[Result], checker: Checker, root: Path) -> Run:
    """Store a search's results as a run, which can be collected and reported like any other."""
    plan = Plan((spec,), tuple(result.cell for result in results))
    return _record(Recorder(root, plan), plan, results, checker)


def record_in(folder: Path, plan: Plan, results: Sequence[Result], checker: Checker) -> Run:
    """Store results in place of the run that the folder held. The run reads its tensors from there."""
    run = _record(Recorder(folder.parent, plan, folder=folder), plan, results, checker)
    return replace(run, blobs=Blobs(folder / TENSORS))


def _record(recorder: Recorder, plan: Plan, results: Sequence[Result], checker: Checker) -> Run:
    cases = {spec.case.name: spec.case for spec in plan.subjects}
    evidence = _evidence_by_name(plan.subjects, checker)
    try:
        for result in results:
            recorder.add_outcome(Request(result.cell, cases[result.case]), result.outcome)
        recorder.write_evidence(evidence)
    finally:
        recorder.close()
    return make_run(plan, results, evidence, checker.blobs, recorder.folder)


def _evidence_by_name(specs: Sequence[CaseSpec], checker: Checker) -> dict[str, Evidence]:
    """Within one plan, no two cases have the same name."""
    return {spec.case.name: checker.evidence_for(spec) for spec in specs}


def _refuse_bad_inputs(evidence: dict[str, Evidence], results: Sequence[Result]) -> None:
    """Raise an input error if no cell and no witness could run any case on its inputs."""
    if any(result.outcome.state == "ok" for result in results):
        return
    if all(entry.golden.origin == "bad-inputs" for entry in evidence.values()):
        name, entry = next(iter(evidence.items()))
        raise InputError(f"{name}: {entry.golden.description}")
