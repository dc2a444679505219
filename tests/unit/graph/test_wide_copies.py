"""Copies of a model that compute in float64."""

from onnx_matrix.graph.proto import all_nodes
from onnx_matrix.graph.wide_copies import Widener
from support import text_model


def operators(model):
    return [node.op_type for node in all_nodes(model)]


def test_each_result_is_float32_again_before_the_next_node():
    model = text_model("g (float[2] x) => (float[1] y) { m = ReduceMean(x) y = Floor(m) }")
    assert operators(Widener(model).widened({"ReduceMean"})) == ["Cast", "ReduceMean", "Cast", "Floor"]


def test_only_float32_is_widened():
    model = text_model(
        "g (int64[2] x, float16[2] h) => (int64[1] y, float16[2] z) { y = ReduceSum(x) z = Exp(h) }"
    )
    assert not Widener(model).examples


def test_nodes_in_branches_and_after_contributed_operators_are_widened():
    branch = "b () => (float[1] r) { r = ReduceMean(a) }"
    model = text_model(
        f"""g (float[2] x, bool c) => (float[1] y) {{
        a = own.Gap(x) y = If(c) <then_branch = {branch}, else_branch = {branch}> }}""",
        domains=', "own" : 1',
    )
    assert operators(Widener(model).widened({"ReduceMean"})).count("Cast") == 4
