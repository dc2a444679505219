"""Casts that merge, cancel, or move to the other side of an operator."""

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.patterns.near_miss import NearMiss
from onnx_matrix.generator.patterns.surroundings import apply, cast
from onnx_matrix.generator.sample import CASTABLE, NUMBERS
from onnx_matrix.generator.tensor import Tensor

_BETWEEN = "Abs Add Clip Concat Div Equal Gather Less Max Mul Neg ReduceSum Relu Reshape Sub Transpose Where"
_IN_HALF = "Abs Add Clip Floor Identity MatMul Max Mul Neg Reciprocal ReduceMax Relu Reshape Sqrt Tanh Where"


def cast_chain(graph: Builder, near: NearMiss) -> Tensor:
    """Casts in a row, which often end at the first type. One in the middle may lose something."""
    x = _source(graph, near)
    y = x
    for _ in range(graph.choice([1, 1, 2])):
        y = cast(graph, y, _any_type(graph))
    return cast(graph, y, x.dtype if graph.chance(0.6) else _any_type(graph))


def cast_fork(graph: Builder, near: NearMiss) -> Tensor:
    """A Cast with several Casts after it, of which one goes back to the first type."""
    x = _source(graph, near)
    middle = cast(graph, x, _any_type(graph))
    cast(graph, middle, _any_type(graph))
    return cast(graph, middle, x.dtype)


def cast_around(graph: Builder, near: NearMiss) -> Tensor:
    """An operator that is computed in another type."""
    x = _source(graph, near)
    y = apply(graph, graph.choice(_BETWEEN.split()), cast(graph, x, graph.dtype(NUMBERS)))
    return cast(graph, y, near.pick("type", x.dtype, _any_type(graph)))


def half_precision(graph: Builder, near: NearMiss) -> Tensor:
    """Operators on float16, which a runtime may compute in float32 between Casts of its own."""
    x = graph.operand(graph.choice(["float16", "float16", "float32", "int32"]), near.shape(1, 2, 3))
    if x.dtype != "float16":
        x = cast(graph, x, "float16")
    for _ in range(graph.integer(1, 2)):
        x = apply(graph, graph.choice(_IN_HALF.split()), x)
    return cast(graph, x, _any_type(graph)) if graph.chance(0.6) else x


def _any_type(graph: Builder) -> str:
    return graph.dtype(CASTABLE) if graph.chance(0.4) else graph.choice(CASTABLE)


def _source(graph: Builder, near: NearMiss) -> Tensor:
    """Add values that another type may not hold: fractions, negative numbers or large ones."""
    dtype = _any_type(graph)
    shape = near.shape(1, 2, lowest_rank=0)
    if graph.chance(0.4):
        return graph.input(graph.edges(dtype, shape))
    return graph.operand(dtype, shape, graph.choice([0, -4]), graph.choice([4, 100]))
