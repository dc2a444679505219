"""An entry in the table of operators, and the operands that entries share."""

import math
from collections.abc import Callable, Sequence

from onnx_matrix.generator import kinds
from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.sample import FLOATS, Array
from onnx_matrix.generator.tensor import Shape, Tensor
from onnx_matrix.record import Record

# Runtimes have kernels for far fewer types than the specifications allow. These are the usual sets.
SINGLE = ("float32", "float16")
COMMON = (*FLOATS, "int32", "int64")
WITH_BYTES = (*COMMON, "int8", "uint8")

ANY_RANK = (0, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5)
WITH_AXES = ANY_RANK[1:]
MATRICES = (2, 2, 3, 3, 4)
IMAGES = (3, 4, 4, 4, 5)

# Their first input is a condition, an index or a shape, and not the operand that their entries are given.
_TYPED_BY_RESULT = ("ConstantOfShape", "OneHot", "Where")


class Entry(Record):
    add: Callable[[Builder, str, Tensor], object]
    """Adds the named operator to the graph, on a first operand that fits the fields below."""
    types: Sequence[str] = FLOATS
    """The usual types. Any other that the specification allows is drawn now and then."""
    ranks: Sequence[int] = ANY_RANK
    span: tuple[float, float] = (-4, 4)
    """The range of ordinary values."""
    takes_empty: bool = True
    weight: int = 1
    """How often it is drawn. An operator with many forms needs more draws."""


def fresh_operand(graph: Builder, operator: str, entry: Entry) -> Tensor:
    """Add an input that suits an operator as its first operand."""
    signature = graph.signature(operator)
    allowed = signature.outputs[0].types if operator in _TYPED_BY_RESULT else signature.inputs[0].types
    usual = [dtype for dtype in entry.types if dtype in allowed]
    dtype = graph.dtype(allowed if graph.chance(0.06) else usual)
    shape = list(graph.shape(graph.choice(entry.ranks)))
    if shape and entry.takes_empty and graph.chance(0.06):
        shape[graph.axis(len(shape))] = 0
    return graph.input(values_for(graph, operator, dtype, tuple(shape), entry.span))


def values_for(
    graph: Builder, operator: str, dtype: str, shape: Shape, span: tuple[float, float] = (-4, 4)
) -> Array:
    """Return ordinary values, or values at the edges of what the operator takes."""
    if not graph.chance(0.3 if dtype in FLOATS else 0.5):
        return graph.array(dtype, shape, *span)
    special = []
    if operator in kinds.TAKING_INFINITY:
        special += [-math.inf, -math.inf, math.inf]
    if operator in kinds.TAKING_NAN:
        special.append(math.nan)
    return graph.edges(dtype, shape, special)


def second_operand(graph: Builder, operator: str, first: Tensor, shape: Shape) -> Tensor:
    """Return a tensor of the first one's type and of this shape: one that the graph has, or a new one."""
    known = [
        tensor
        for tensor in graph.inputs + graph.results
        if tensor.dtype == first.dtype and tensor.shape == shape
    ]
    if known and graph.chance(0.6 if len(known) > 1 else 0.15):
        return graph.choice(known)
    if first.dtype != "string" and graph.chance(0.1):
        return graph.constant(graph.among([graph.choice([0, 1])], first.dtype, shape))
    return graph.parameter(values_for(graph, operator, first.dtype, shape), fed=0.5)


def weights(graph: Builder, like: Tensor, shape: Sequence[int], low: float = -2, high: float = 2) -> Tensor:
    """Add ordinary values of another tensor's type, mostly as a constant."""
    return graph.parameter(graph.array(like.dtype, shape, low, high))


def setting(graph: Builder, values: object, types: Sequence[str] = ("int64",)) -> Tensor:
    """Add an input that says what an operator does. It is a constant in all but a few models."""
    return graph.parameter(values, graph.dtype(types), fed=0.1)


def plain(graph: Builder, operator: str, x: Tensor) -> None:
    """Add an operator that has one operand and no setting."""
    graph.node(operator, x)


def axis_of(graph: Builder, x: Tensor) -> int:
    """Return one of a tensor's axes. Most operators count from the end only from opset 11 on."""
    return graph.axis(x.rank) if graph.opset >= 11 else graph.integer(0, x.rank - 1)


def with_length(shape: Shape, axis: int, length: int) -> Shape:
    """Return the shape with another length along one axis."""
    lengths = list(shape)
    lengths[axis] = length
    return tuple(lengths)
