"""Keeping a search's results as a run, so that it can be collected and reported like any other."""

from collections.abc import Sequence
from pathlib import Path

from onnx_matrix.collector import Plan, Result, Run, Subject
from onnx_matrix.collector.checker import Lab
from onnx_matrix.collector.folder import Recorder
from onnx_matrix.collector.results import assemble
from onnx_matrix.execution import Request


def record(subject: Subject, results: Sequence[Result], lab: Lab, root: Path) -> Run:
    plan = Plan((subject,), tuple(result.cell for result in results))
    evidence = {subject.case.name: lab.evidence_for(subject)}
    recorder = Recorder(root, plan)
    try:
        for result in results:
            recorder.outcome(Request(result.cell, subject.case), result.outcome)
        recorder.evidence(evidence)
    finally:
        recorder.close()
    return assemble(plan, results, evidence, lab.blobs, recorder.folder)
