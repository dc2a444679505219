import pytest
from onnx.reference import ReferenceEvaluator

from onnx_matrix.generator import Support
from onnx_matrix.generator.assembly import assemble
from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.patterns.branches import add_if


@pytest.mark.parametrize("seed", range(6))
def test_an_if_gives_the_branch_that_is_taken_and_keeps_what_either_reads(seed):
    graph = Builder(str(seed), Support(), 16)
    x = graph.input([1, 2], "float32")
    y = graph.input([5, 7], "float32")
    add_if(graph, lambda: graph.node("Neg", graph.node("Add", x, x)), lambda: graph.node("Abs", y))
    sample = assemble(graph, "if")
    (got,) = ReferenceEvaluator(sample.model).run(None, sample.inputs)
    (expected,) = sample.expected.values()
    assert got.tolist() == expected.tolist() == [-2, -4]
    assert {x.name, y.name} <= set(sample.inputs)
