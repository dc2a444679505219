from dataclasses import replace

import pytest

from onnx_matrix.generator import Support
from onnx_matrix.generator.assembly import assemble
from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.tensor import Rejected


@pytest.mark.parametrize(
    ("operator", "opset", "stamps"),
    [("Sign", 12, (9, 4)), ("Softmax", 12, (11, 6)), ("Softmax", 21, (13, 7)), ("Mish", 21, (18, 8))],
)
def test_a_model_has_the_lowest_stamps_at_which_it_means_the_same(operator, opset, stamps):
    graph = Builder("test", Support(), opset)
    graph.node(operator, graph.input([[1, 2]], "float32"))
    model = assemble(graph, "test", varied=False).model
    assert (model.opset_import[0].version, model.ir_version) == stamps


def test_an_inner_result_of_a_shape_that_onnx_does_not_infer_is_rejected():
    graph = Builder("test", Support(), 21)
    right = graph.node("Neg", graph.input([1, 2], "float32"))
    graph.results[0] = replace(right, array=right.array[:1])
    graph.node("ReduceSum", graph.results[0])
    with pytest.raises(Rejected, match="checker"):
        assemble(graph, "test")
