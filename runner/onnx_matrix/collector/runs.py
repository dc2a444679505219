"""Carrying out a plan."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.folder import Recorder
from onnx_matrix.collector.plan import CaseSpec, Part, Plan
from onnx_matrix.collector.results import Result, Run, assemble
from onnx_matrix.errors import InputError
from onnx_matrix.execution import Request


def run_plan(plan: Plan, checker: Checker, results: Path, part: Part | None = None) -> Run:
    """Run the plan, or one part of it, into a new folder under `results`."""
    checker.read_goldens(plan.subjects)
    cells = part.cells if part else plan.cells
    recorder = Recorder(results, plan, part)
    try:
        found = checker.check(plan.subjects, cells, repeat=plan.repeat, on_outcome=recorder.outcome)
    finally:
        recorder.close()
        recorder.evidence(checker.evidence)
    evidence = {spec.case.name: checker.evidence_for(spec) for spec in plan.subjects}
    if all(entry.golden.origin == "bad-inputs" for entry in evidence.values()) and not any(
        result.outcome.state == "ok" for result in found
    ):
        name, entry = next(iter(evidence.items()))
        raise InputError(f"{name}: {entry.golden.description}")
    run = assemble(replace(plan, cells=cells), found, evidence, checker.blobs, recorder.folder)
    return replace(run, is_part=part is not None)


def record(spec: CaseSpec, results: Sequence[Result], checker: Checker, root: Path) -> Run:
    plan = Plan((spec,), tuple(result.cell for result in results))
    evidence = {spec.case.name: checker.evidence_for(spec)}
    recorder = Recorder(root, plan)
    try:
        for result in results:
            recorder.outcome(Request(result.cell, spec.case), result.outcome)
        recorder.evidence(evidence)
    finally:
        recorder.close()
    return assemble(plan, results, evidence, checker.blobs, recorder.folder)
