"""A body that takes its wrapper's place computes what the wrapper did."""

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from onnx_matrix.graph import inliner
from support import text_model

X = np.float32([-1, 2])


def inline_call(model, position):
    body = inliner.function_as_graph(model.functions[0], model.graph.node[position])
    inliner.inline(model.graph, position, body, connected=True)


def outputs(model):
    onnx.checker.check_model(model, full_check=True)
    return [array.tolist() for array in ReferenceEvaluator(model).run(None, {"x": X})]


def test_two_calls_get_their_own_attributes_defaults_and_names():
    model = text_model(
        """g (float[2] x) => (float[2] y) { a = local.f<slope = 0.5>(x)  y = local.f(a) }
        <domain: "local", opset_import: ["": 17]> f <slope: float = 0.25> (y, top) => (x) {
            [leak] a = LeakyRelu<alpha: float = @slope>(y)  x = Clip(a, "", top) }""",
        ir=9,
        domains=', "local": 1',
    )
    inline_call(model, 1)
    inline_call(model, 0)
    assert outputs(model) == [[-0.125, 2]]
    assert sorted(node.name for node in model.graph.node if node.name) == ["leak", "leak_2"]


def test_a_branch_may_give_a_weight_and_one_value_twice():
    model = text_model("""g (float[2] x) => (float[2] p, float[2] q, float[2] r) <bool c = {1}> {
        p, q, r = If(c) <then_branch = t () => (float[2] a, float[2] a, float[2] w) <float[2] w = {3, 4}> {
            a = Add(x, w) }> }""")
    branch = onnx.GraphProto()
    branch.CopyFrom(model.graph.node[0].attribute[0].g)
    inliner.inline(model.graph, 0, branch, connected=True)
    assert outputs(model) == [[2, 6], [2, 6], [3, 4]]
