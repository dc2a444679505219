"""Which arguments a metric is called with, and what a qualification makes of its values."""

import pytest

from onnx_matrix.collector.metric_table import MetricTable
from onnx_matrix.collector.plan import Plan
from onnx_matrix.collector.results import make_run
from onnx_matrix.qualification.decision import decide
from onnx_matrix.qualification.upgrades import CellPair, Upgrade
from support.qualifications import NEW, OLD, MadeUpChecker, outcome, spec_in, waiver_list
from support.verdicts import f32

pytestmark = pytest.mark.usefixtures("empty_cache")


def distance(got, golden, inputs):
    if got[0] < 0:
        raise ValueError("negative")
    return abs(got - golden).max()


def checked(metric, before, after, **settings):
    checker = MadeUpChecker({OLD: [outcome(before)], NEW: [outcome(after)]})
    checker.metrics = MetricTable({"f": metric}, checker.blobs, checker.progress)
    spec = spec_in(checker, f32(10), metric="f", max=1, **settings)
    results = checker.check([spec], [OLD, NEW])
    evidence = {"case": checker.evidence_for(spec)}
    return checker, make_run(Plan((spec,), (OLD, NEW)), results, evidence, checker.blobs, None)


def test_equal_outputs_are_measured_once_with_the_inputs():
    calls = []
    checked(lambda got, golden, inputs: calls.append((got[0], golden[0], inputs["x"][0])), f32(7), f32(7))
    assert calls == [(7, 10, 1)]


@pytest.mark.parametrize(
    ("before", "after", "decision"),
    [
        (10, 10.5, "go"),
        (10, 12, "no-go"),
        (12, 12, "go"),
        (20, 12, "go"),
        (12, 20, "no-go"),
        (10, -1, "incomplete"),
        (-1, -1, "incomplete"),
    ],
)
def test_a_qualification_goes_by_the_metric(before, after, decision):
    checker, run = checked(distance, f32(before), f32(after))
    (candidate,) = decide([Upgrade(OLD, NEW, (CellPair(OLD, NEW),))], run, checker, waiver_list()).candidates
    assert candidate.decision == decision
