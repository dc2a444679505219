"""Transposes that merge, cancel, or move through the operators between them."""

import numpy as np

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.operators.entry import WITH_BYTES
from onnx_matrix.generator.patterns.near_miss import NearMiss
from onnx_matrix.generator.patterns.surroundings import apply
from onnx_matrix.generator.tensor import Tensor, require

# To move a Transpose past one of these, an optimizer has to rewrite its axes or its other operands.
_WITH_AXES = (
    "ArgMax ArgMin Concat CumSum Expand Flatten Gather GatherElements Hardmax LogSoftmax Pad PRelu "
    "QuantizeLinear ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
    "ReduceSumSquare Reshape Resize Shape Slice Softmax Split Squeeze Tile TopK Unsqueeze"
)
_ELEMENTWISE = "Add Cast Clip Div Equal Greater Max Mean Mul Pow Relu Sub Sum Where"
_ON_IMAGES = "AveragePool BatchNormalization Conv DepthToSpace GlobalAveragePool MaxPool Resize"


def transpose_chain(graph: Builder, near: NearMiss) -> Tensor:
    """A Transpose and its inverse, or else any others."""
    x = near.operand(2, 3, 4, types=WITH_BYTES)
    order = graph.permutation(x.rank)
    y = graph.node("Transpose", x, perm=near.order(order))
    for _ in range(graph.choice([1, 1, 2])):
        y = graph.node("Transpose", y, perm=near.order(_inverse(order)))
    return y


def transpose_through_axes(graph: Builder, near: NearMiss) -> Tensor:
    """An operator with axes between two Transposes."""
    return _around(graph, near, graph.choice(_WITH_AXES.split()))


def transpose_through_elementwise(graph: Builder, near: NearMiss) -> Tensor:
    """An elementwise operator between two Transposes."""
    return _around(graph, near, graph.choice(_ELEMENTWISE.split()))


def transposed_operands(graph: Builder, near: NearMiss) -> Tensor:
    """An operator whose operands are all transposed in the same way."""
    x = near.operand(2, 3, 4, types=WITH_BYTES)
    order = graph.permutation(x.rank)
    left = graph.node("Transpose", x, perm=order)
    other = graph.parameter(graph.array(x.dtype, near.broadcast(x, x.shape)), fed=0.7)
    right = graph.node("Transpose", other, perm=near.order(order)) if other.rank == x.rank else other
    operator = graph.choice(["Add", "Mul", "Max", "Concat", "Where"])
    if operator == "Concat":
        y = graph.node("Concat", left, right, axis=near.axis(graph.axis(x.rank), x.rank))
    elif operator == "Where":
        y = graph.node("Where", graph.parameter(graph.array("bool", graph.narrower(left.shape))), left, right)
    else:
        y = near.binary(operator, left, right)
    return _transposed_back(graph, near, y, order)


def channels_last(graph: Builder, near: NearMiss) -> Tensor:
    """An operator on images, as exported from a framework that keeps the channels last."""
    rank = near.pick("shape", 4, 3, 5)
    x = graph.operand(near.dtype(WITH_BYTES), [graph.integer(2, 3) for _ in range(rank)])
    order = [0, rank - 1, *range(1, rank - 1)]
    y = apply(graph, graph.choice(_ON_IMAGES.split()), graph.node("Transpose", x, perm=near.order(order)))
    return _transposed_back(graph, near, y, order)


def transpose_reshape(graph: Builder, near: NearMiss) -> Tensor:
    """A Transpose beside a Reshape that only moves axes of length 1, and so is a Transpose too."""
    lengths = [1, *near.shape(2, 3)][:5]
    require(all(lengths), "a length of zero means another thing to a Reshape")
    x = graph.operand(near.dtype(WITH_BYTES), graph.random.sample(lengths, len(lengths)))
    if graph.chance(0.7):
        x = graph.node("Transpose", x, perm=graph.permutation(x.rank))
    moved = list(x.shape)
    moved.remove(1)
    moved.insert(graph.integer(0, len(moved)), 1)
    shape = near.pick("order", moved, graph.random.sample(moved, len(moved)))
    if graph.chance(0.4):
        shape[graph.axis(len(shape))] = near.pick("constant", -1, 0)
    y = graph.node("Reshape", x, shape=shape)
    return graph.node("Transpose", y, perm=graph.permutation(y.rank))


def _around(graph: Builder, near: NearMiss, operator: str) -> Tensor:
    shape = list(near.shape(2, 3, 3, 4, 4))
    if operator in ("Squeeze", "Expand"):
        shape[graph.axis(len(shape))] = 1
    x = graph.operand(near.dtype(WITH_BYTES), shape)
    order = graph.permutation(x.rank)
    y = apply(graph, operator, graph.node("Transpose", x, perm=order))
    return _transposed_back(graph, near, y, order)


def _transposed_back(graph: Builder, near: NearMiss, y: Tensor, order: list[int]) -> Tensor:
    """Add the Transpose that undoes the order, or any if the rank has changed, or at times none."""
    if y.rank < 2 or graph.chance(0.15):
        return y
    back = _inverse(order) if y.rank == len(order) else graph.permutation(y.rank)
    return graph.node("Transpose", y, perm=near.order(back))


def _inverse(order: list[int]) -> list[int]:
    return [int(axis) for axis in np.argsort(order)]
