"""The searches follow whatever criterion they are given, here one under which every run passes."""

from dataclasses import replace

import onnx

from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.diagnosis.bisection import bisect
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.reduction import reduce
from onnx_matrix.execution import Outcome
from support import read_case, text_model
from support.scripted import ruled_checker


class Slow:
    """A run of over a second has the fault."""

    tolerance = None

    def answer(self, result, seen):
        return "bad" if result.outcome.seconds > 1 else "good"

    def kind(self, result):
        return ()

    def submodel_tests(self, spec, fault, upstream, blobs):
        return [self]

    def rules_out(self, outcome, expected):
        return False

    def shows_fault(self, trial):
        return trial.outcome.seconds > 1


def test_a_bisection_finds_the_releases_that_the_criterion_calls_bad(spec):
    def rule(request):
        seconds = 5 if request.cell.version in ("1.2", "1.3") else 0
        return Outcome("ok", (spec.case.data_sets[0].expected,), seconds=seconds)

    cells = [Cell("ort", f"1.{minor}") for minor in range(6)]
    (window,) = bisect(Prober(ruled_checker(rule), spec, Slow()), cells, bad=cells[2]).windows
    assert (window.last_good, window.first_bad, window.last_bad) == ("1.1", "1.2", "1.3")


def test_a_reduction_finds_the_node_that_the_criterion_blames(empty_cache, tmp_path):
    model = text_model("g (float[2] x) => (float[2] y) { a = Neg(x)  b = Exp(a)  y = Abs(b) }")
    onnx.save(model, tmp_path / "model.onnx")
    case = read_case(tmp_path / "model.onnx")
    data_set = case.data_sets[0]
    value = data_set.inputs["x"]
    spec = CaseSpec(replace(case, data_sets=(replace(data_set, expected={"y": value}),)))
    good, bad = Cell("ort", "1.0"), Cell("ort", "2.0")

    def rule(request):
        graph = onnx.load(request.case.model.path).graph
        is_slow = request.cell == bad and any(node.op_type == "Exp" for node in graph.node)
        return Outcome("ok", ({output.name: value for output in graph.output},), seconds=5 if is_slow else 0)

    prober = Prober(ruled_checker(rule), spec, Slow())
    assert prober.result(bad).status == "pass"
    assert [node.op for node in reduce(prober, bad, good, None).nodes] == ["Exp"]
