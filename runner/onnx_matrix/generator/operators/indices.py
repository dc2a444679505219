"""Operators that read or write at indices, and those that make a tensor from a description."""

import math

import numpy as np
from onnx import helper

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.operators.entry import (
    COMMON,
    MATRICES,
    WITH_AXES,
    Entry,
    axis_of,
    setting,
    values_for,
    with_length,
)
from onnx_matrix.generator.sample import NUMBERS, TYPES, Array
from onnx_matrix.generator.tensor import Shape, Tensor, as_type, require

_INDEX_TYPES = ("int32", "int64")
# The types of the indices and of the depth for which runtimes have OneHot, by the type of its values.
_ONE_HOT_TYPES = {"float32": ("int64", "int64"), "int64": ("int64", "int64"), "int32": ("int64", "float32")}


def _from_either_end(graph: Builder, indices: Array, lengths: object) -> Array:
    """Return the same places, of which some are now counted from the end."""
    if graph.opset < 11 or graph.chance(0.4):
        return indices
    return np.where(graph.array("bool", indices.shape), indices - np.asarray(lengths), indices)


def _part_of(graph: Builder, shape: Shape) -> Shape:
    """Return the shape, or at times one with shorter axes."""
    if graph.chance(0.75):
        return shape
    return tuple(graph.integer(min(1, length), length) for length in shape)


def _gather(graph: Builder, operator: str, x: Tensor) -> None:
    axis = graph.axis(x.rank)
    shape = graph.choice([(), (), (1,), (2,), (5,), (0,), (2, 2), (1, 3)])
    indices = _from_either_end(graph, graph.array("int64", shape, 0, x.shape[axis] - 1), x.shape[axis])
    graph.node(operator, x, graph.parameter(indices, graph.dtype(_INDEX_TYPES)), axis=axis)


def _gather_elements(graph: Builder, operator: str, x: Tensor) -> None:
    axis = graph.axis(x.rank)
    shape = with_length(_part_of(graph, x.shape), axis, graph.integer(1, 4))
    indices = _from_either_end(graph, graph.array("int64", shape, 0, x.shape[axis] - 1), x.shape[axis])
    graph.node(operator, x, graph.parameter(indices, graph.dtype(_INDEX_TYPES)), axis=axis)


def _gather_nd(graph: Builder, operator: str, x: Tensor) -> None:
    batch = graph.integer(0, x.rank - 1) if graph.opset >= 12 else 0
    lengths = x.shape[batch : graph.integer(batch + 1, x.rank)]
    shape = (*x.shape[:batch], *graph.choice([(), (1,), (3,), (2, 2)]), len(lengths))
    indices = _from_either_end(graph, graph.numpy.integers(0, lengths, shape), lengths)
    graph.node(operator, x, graph.parameter(indices, "int64"), batch_dims=batch or None)


def _reduction(graph: Builder, x: Tensor) -> str | None:
    if graph.opset < 16 or x.dtype not in NUMBERS:
        return None
    return graph.option("none", "add", "mul", *(["max", "min"] if graph.opset >= 18 else []))


def _scatter_elements(graph: Builder, operator: str, x: Tensor) -> None:
    axis = graph.axis(x.rank)
    reduction = _reduction(graph, x)
    count = graph.integer(1, min(4, x.shape[axis]))
    if reduction in (None, "none"):
        # Which of two updates to one place wins is not specified.
        indices = graph.numpy.random(x.shape).argsort(axis, kind="stable").take(range(count), axis)
    else:
        shape = with_length(_part_of(graph, x.shape), axis, count)
        indices = graph.array("int64", shape, 0, x.shape[axis] - 1)
    places = graph.parameter(_from_either_end(graph, indices, x.shape[axis]), graph.dtype(_INDEX_TYPES))
    updates = graph.parameter(values_for(graph, operator, x.dtype, indices.shape), fed=0.6)
    graph.node(operator, x, places, updates, axis=axis, reduction=reduction)


def _scatter_nd(graph: Builder, operator: str, x: Tensor) -> None:
    lengths = x.shape[: graph.integer(1, x.rank)]
    reduction = _reduction(graph, x)
    count = graph.integer(1, min(4, math.prod(lengths)))
    flat = graph.numpy.choice(math.prod(lengths), count, replace=reduction not in (None, "none"))
    indices = np.stack(np.unravel_index(flat, lengths), axis=-1)
    updates = values_for(graph, operator, x.dtype, (count, *x.shape[len(lengths) :]))
    places = graph.parameter(indices, "int64")
    graph.node(operator, x, places, graph.parameter(updates, fed=0.6), reduction=reduction)


def _tensor_scatter(graph: Builder, operator: str, x: Tensor) -> None:
    axis = graph.integer(1, x.rank - 1)
    mode = graph.option("linear", "circular")
    length = x.shape[axis]
    count = graph.integer(1, length)
    update = values_for(graph, operator, x.dtype, with_length(x.shape, axis, count))
    starts = graph.array("int64", x.shape[:1], 0, 2 * length if mode == "circular" else length - count)
    places = graph.maybe(graph.parameter(starts), 0.8)
    given_axis = graph.choice([axis, axis - x.rank])
    graph.node(operator, x, graph.parameter(update, fed=0.7), places, axis=given_axis, mode=mode)


def _compress(graph: Builder, operator: str, x: Tensor) -> None:
    axis = graph.maybe(axis_of(graph, x), 0.7)
    length = x.size if axis is None else x.shape[axis]
    condition = graph.array("bool", [graph.choice([length, graph.integer(1, length)])])
    graph.node(operator, x, graph.parameter(condition), axis=axis)


def _one_hot(graph: Builder, operator: str, x: Tensor) -> None:
    """Add OneHot with values of the operand's type, for indices of its shape."""
    graph.need_opset(11)
    index_type, depth_type = _ONE_HOT_TYPES.get(x.dtype, ("int64", "int64"))
    depth = graph.integer(1, 5)
    indices = graph.input(graph.array(index_type, x.shape, -depth - 1, depth + 1))
    values = graph.parameter(graph.array(x.dtype, [2]))
    given_depth = setting(graph, depth, [depth_type])
    graph.node(operator, indices, given_depth, values, axis=graph.maybe(graph.axis(x.rank + 1)))


def _range(graph: Builder, operator: str, x: Tensor) -> None:
    require(x.error is None and abs(x.array.item()) < (100 if x.is_float else 2**62))
    start = x.array.item()
    require(start * 4 % 1 == 0, "a count that depends on rounding")
    step = graph.choice([1, 2, 3, -1, -2, *([0.5, -0.25] if x.is_float else [])])
    limit = start + graph.integer(-2, 9) * step + graph.choice([0, 0, 1])
    require(as_type(limit, x.dtype) == limit, "the limit does not fit the type")
    graph.node(operator, x, graph.parameter(limit, x.dtype), graph.parameter(step, x.dtype))


def _constant_of_shape(graph: Builder, operator: str, x: Tensor) -> None:
    value = values_for(graph, operator, graph.dtype((*NUMBERS, "bool")), (1,))
    graph.node(operator, graph.node("Shape", x), value=graph.maybe(value, 0.8))


def _eye_like(graph: Builder, operator: str, x: Tensor) -> None:
    dtype = helper.np_dtype_to_tensor_dtype(np.dtype(graph.dtype(("float32", "float64", "int32", "int64"))))
    graph.node(operator, x, k=graph.option(0, 1, -1, 3, -3), dtype=graph.maybe(dtype))


ENTRIES = {
    "Compress": Entry(_compress, TYPES, WITH_AXES, takes_empty=False),
    "ConstantOfShape": Entry(_constant_of_shape, ("int64", "float32")),
    "EyeLike": Entry(_eye_like, ("float32", "float64", "int32", "int64"), (2,)),
    "Gather": Entry(_gather, TYPES, WITH_AXES, weight=3),
    "GatherElements": Entry(_gather_elements, TYPES, WITH_AXES),
    "GatherND": Entry(_gather_nd, TYPES, WITH_AXES, takes_empty=False, weight=2),
    "OneHot": Entry(_one_hot, tuple(_ONE_HOT_TYPES), (1, 1, 2, 3)),
    "Range": Entry(_range, ("float32", "float64", "int16", "int32", "int64"), (0,)),
    "ScatterElements": Entry(
        _scatter_elements, (*COMMON, "uint8", "bool"), WITH_AXES, takes_empty=False, weight=2
    ),
    "TensorScatter": Entry(_tensor_scatter, COMMON, MATRICES, takes_empty=False),
    "ScatterND": Entry(_scatter_nd, (*COMMON, "uint8", "bool"), WITH_AXES, takes_empty=False, weight=2),
}
