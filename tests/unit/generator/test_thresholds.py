import numpy as np
import pytest
from onnx import TensorProto

from onnx_matrix.generator import Support
from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.tensor import Rejected


def rounded(operator, values, dtype="float32", key="test"):
    graph = Builder(key, Support(), 21)
    return graph, graph.node(operator, graph.input(values, dtype))


def test_a_value_that_may_round_to_zero_has_no_truth():
    graph, clear = rounded("LogSoftmax", [0, 1])
    assert graph.node("Cast", clear, to=TensorProto.BOOL).array.all()
    graph, tiny = rounded("LogSoftmax", [0, 20])
    with pytest.raises(Rejected):
        graph.node("Cast", tiny, to=TensorProto.BOOL)
    with pytest.raises(Rejected):
        graph.node("NonZero", tiny)


def test_values_that_may_round_alike_are_not_compared():
    graph, root = rounded("Sqrt", 4)
    assert not graph.node("Equal", root, graph.constant(2.01, "float32")).array
    with pytest.raises(Rejected):
        graph.node("Equal", root, graph.constant(np.nextafter(np.float32(2), 3), "float32"))


@pytest.mark.parametrize("key", "abcdefgh")
def test_neighbours_are_never_ranked_however_they_are_moved(key):
    graph, roots = rounded("Sqrt", [4, 4.016], "float16", key)
    with pytest.raises(Rejected):
        graph.node("ArgMax", roots)
