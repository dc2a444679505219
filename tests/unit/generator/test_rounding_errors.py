import numpy as np
import pytest

from onnx_matrix.generator import Support
from onnx_matrix.generator.assembly import assemble
from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.tensor import Rejected


@pytest.fixture
def graph():
    return Builder("test", Support(), 21)


def test_a_jump_is_rejected_only_behind_a_rounded_value_at_its_threshold(graph):
    assert graph.node("Floor", graph.input([2], "float32")).array == 2
    assert graph.node("Floor", graph.node("Sqrt", graph.input([5], "float32"))).array == 2
    with pytest.raises(Rejected):
        graph.node("ArgMax", graph.node("Sqrt", graph.input([4, 4], "float32")))
    with pytest.raises(Rejected):
        graph.node("Cast", graph.node("Sqrt", graph.input([4], "float32")), to=7)


def test_an_output_that_is_left_by_cancellation_is_rejected(graph):
    root = graph.node("Sqrt", graph.input([2e6], "float32"))
    graph.node("Sub", root, graph.constant([1414.2], "float32"))
    with pytest.raises(Rejected, match="amplified"):
        assemble(graph, "test")


def test_a_tie_is_quantised_only_with_a_scale_that_keeps_it_exact(graph):
    x = graph.input([0.25, 0.75], "float32")
    assert graph.node("QuantizeLinear", x, graph.constant(0.5, "float32")).array.tolist() == [0, 2]
    with pytest.raises(Rejected):
        graph.node("QuantizeLinear", graph.input([0.25], "float32"), graph.constant(0.1, "float32"))


def test_a_sample_accepts_rounding_and_nothing_else(graph):
    name = graph.node("Exp", graph.input([0.5, -np.inf], "float32")).name
    sample = assemble(graph, "test", varied=False)
    right = np.exp(np.float32([0.5, -np.inf]))
    assert sample.accepts(name, right * np.float32(1 + 1e-6))
    assert not sample.accepts(name, right * np.float32(1 + 2e-4))
    assert not sample.accepts(name, np.float32([right[0], np.nan]))
    assert not sample.accepts(name, right.astype(np.float64))
    assert not sample.accepts(name, right[None])
