"""Keeping a search's results as a run, so that it can be collected and reported like any other."""

from collections.abc import Sequence
from pathlib import Path

from onnx_matrix.collector import CaseSpec, Plan, Result, Run
from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.folder import Recorder
from onnx_matrix.collector.results import assemble
from onnx_matrix.execution import Request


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
