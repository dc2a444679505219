import pytest

from onnx_matrix.graph.index import NodeIndex, in_order
from support import text_model


def nodes_of(text):
    return text_model(f"g (float[2] x, bool c) => (float[2] y) {{ {text} }}").graph.node


def test_each_value_has_its_producer_and_its_consumers():
    index = NodeIndex(nodes_of('a = Neg(x) b, "" = Dropout(a) y = Sub(b, a)'))
    assert index.producer == {"a": 0, "b": 1, "y": 2}
    assert [(node.op_type, position) for node, position in index.consumers["a"]] == [
        ("Dropout", 0),
        ("Sub", 1),
    ]
    assert index.parents == [set(), {0}, {0, 1}]
    assert index.ancestors(["b"]) == {0, 1}
    assert index.ancestors(["y"], stop={"a"}) == {1, 2}


@pytest.mark.parametrize("branch", ["b () => (float[2] t) { t = Relu(a) }", "b () => (float[2] a) { }"])
def test_a_node_is_sorted_after_what_its_bodies_read(branch):
    nodes = nodes_of(f"y = If<then_branch = {branch}, else_branch = {branch}>(c) a = Neg(x)")
    assert [node.op_type for node in in_order(nodes)] == ["Neg", "If"]


def test_a_cycle_stays_as_it_is():
    nodes = nodes_of("y = Relu(a) a = Neg(y)")
    assert [node.op_type for node in in_order(nodes)] == ["Relu", "Neg"]
