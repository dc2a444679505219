"""Reductions of faults that show only inside a wrapper. ONNX's reference evaluator stands for both cells."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from onnx_matrix import arrays, storage
from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.diagnosis.budget import Budget
from onnx_matrix.diagnosis.failure import Failure
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.reduction import reduce
from onnx_matrix.execution import Outcome
from onnx_matrix.graph.wrappers import inner_nodes
from support import read_case, text_model, write_case
from support.scripted import ruled_checker

pytestmark = pytest.mark.usefixtures("empty_cache")

GOOD, BAD = Cell("ort", "1.0"), Cell("ort", "2.0")
X = np.float32([0.5, 1.5])
CHAIN = "a = Neg(x)  b = Exp(a)  c = Mul(b, two)  d = Sin(c)  e = Abs(d)  out = Add(e, x)"
TWO = "two = Constant<value_float = 2.0>()"
BRANCH = f"""g (float[2] x) => (float[2] y) <bool flag = {{1}}> {{
    y = If(flag) <then_branch = t () => (float[2] out) {{ {TWO} {CHAIN} }},
                  else_branch = f () => (float[2] z) {{ n = Neg(x)  z = Abs(n) }}> }}"""
LOOP = f"""g (float[2] start) => (float[2] y) <int64 trips = {{9}}, bool yes = {{1}}> {{
    y = Loop(trips, yes, start) <body = l (int64 i, bool go, float[2] x) => (bool more, float[2] out) {{
        {TWO} {CHAIN} more = Identity(go) }}> }}"""
CALL = f"""g (float[2] start) => (float[2] y) {{ y = local.f(start) }}
    <domain: "local", opset_import: ["": 17]> f (x) => (out) {{ {TWO} {CHAIN} }}"""


def evaluate(request):
    """On the bad cell, a Sin that is not in the main graph is a Cos."""
    model = onnx.load(request.case.model.path)
    for node in inner_nodes(model):
        if request.cell == BAD and node.op_type == "Sin":
            node.op_type = "Cos"
    blobs = storage.cached_blobs()
    feeds = {name: arrays.load(value, blobs) for name, value in request.case.data_sets[0].inputs.items()}
    evaluator = ReferenceEvaluator(model)
    results = zip(evaluator.output_names, evaluator.run(None, feeds), strict=True)
    return Outcome("ok", ({name: arrays.store(array, blobs) for name, array in results},))


def prober_of(graph, folder):
    model = text_model(graph, domains=', "local": 1')
    expected = ReferenceEvaluator(model).run(None, {model.graph.input[0].name: X})
    case = replace(read_case(write_case(folder / "case", model, [X], expected)), tolerance=(1e-5, 0.0))
    checker = ruled_checker(evaluate)
    checker.measure_noise = lambda specs: None
    prober = Prober(checker, CaseSpec(case), Failure())
    assert prober.result(BAD).status == "mismatch"
    return prober


@pytest.mark.parametrize(
    ("graph", "wrapper", "part"),
    [(BRANCH, "If", "then_branch"), (LOOP, "Loop", "body"), (CALL, "f", "function")],
)
def test_the_wrapper_is_kept_and_its_body_shrunk(tmp_path, graph, wrapper, part):
    reduced = reduce(prober_of(graph, tmp_path), BAD, GOOD, None)
    assert ([node.op for node in reduced.nodes], reduced.minimal) == ([wrapper], True)
    (inner,) = reduced.inner_nodes
    assert (inner.op, inner.position, [each.part for each in inner.inside]) == ("Sin", 4, [part])
    model = onnx.load(reduced.case.model.path)
    onnx.checker.check_model(model, full_check=True)
    assert [node.op_type for node in inner_nodes(model) if node.op_type != "Identity"] == ["Sin"]


def test_with_no_time_left_the_wrapper_stays_whole_and_is_not_called_minimal(tmp_path):
    prober = prober_of(CALL, tmp_path)
    prober.budget = Budget.of(0)
    reduced = reduce(prober, BAD, GOOD, None)
    assert (len(reduced.inner_nodes), reduced.minimal) == (7, False)
