import pytest

from onnx_matrix.generator import Support
from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.patterns.near_miss import NearMiss


def drawn(kinds, draw):
    """Return every value that a draw gives in graphs that depart in these kinds."""
    values = set()
    for seed in range(20):
        graph = Builder(str(seed), Support(), 13)
        near = NearMiss(graph)
        near.kinds = frozenset(kinds)
        values.add(draw(near, graph.input([[1, 2, 3]], "float32")))
    return values


def number(near, x):
    return near.scalar(x, 2).array.flat[0]


def rank(near, x):
    return near.scalar(x, 2).rank


def is_fed(near, x):
    return near.scalar(x, 2) in near.graph.inputs


def operator(near, x):
    near.with_scalar("Sub", x, 2)
    return near.graph.steps[-1].operator


def first_operand(near, x):
    near.with_scalar("Pow", x, 2)
    return near.graph.steps[-1].node.input[0]


DRAWS = {
    "constant": (number, 2),
    "broadcast": (rank, 0),
    "fed": (is_fed, False),
    "operator": (operator, "Sub"),
    "order": (first_operand, "x0"),
}


@pytest.mark.parametrize("kind", DRAWS)
def test_a_part_departs_only_in_its_own_kind(kind):
    draw, usual = DRAWS[kind]
    assert drawn(set(DRAWS) - {kind}, draw) == {usual}
    assert drawn({kind}, draw) > {usual}
