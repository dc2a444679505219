"""Slices, Gathers, Splits, Concats and Pads that merge, cancel, or stand for one another."""

import itertools

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.operators.entry import WITH_BYTES
from onnx_matrix.generator.patterns.near_miss import NearMiss
from onnx_matrix.generator.patterns.surroundings import apply, consume
from onnx_matrix.generator.tensor import Tensor, require

_TO_THE_END = 2**63 - 1
_CUTTING = ("Slice", "Gather", "Split")
_GROWING = ("Pad", "Concat", "Tile", "Expand")


def sibling_slices(graph: Builder, near: NearMiss) -> Tensor:
    """Slices and Gathers that divide one axis among them, as a Split does."""
    graph.need_opset(11)
    shape = list(near.shape(1, 2, 3))
    axis = graph.integer(0, len(shape) - 1)
    shape[axis] = graph.integer(2, 4)
    x = graph.operand(near.dtype(WITH_BYTES), shape)
    inner_cuts = [cut for cut in range(1, shape[axis]) if cut == 1 or graph.chance(0.7)]
    spans = list(itertools.pairwise([0, *inner_cuts, shape[axis]]))
    spans = near.pick("order", spans, spans[::-1], spans[1:], spans + spans[:1])
    parts = [_part(graph, near, x, near.axis(axis, x.rank), start, end) for start, end in spans]
    if graph.chance(0.3):
        return graph.node("Concat", *parts, axis=axis)
    for part in parts[1:]:
        consume(graph, part)
    return parts[0]


def gathered_range(graph: Builder, near: NearMiss) -> Tensor:
    """A Gather of evenly spaced indices, which is a Slice unless they count from the end."""
    graph.need_opset(11)
    x = near.operand(1, 2, 3, types=WITH_BYTES)
    axis = near.axis(0, x.rank)
    length = x.shape[axis]
    forward = (graph.integer(0, 1), length, graph.integer(1, 2))
    limits = near.pick("constant", forward, (length - 1, -1, -1), (-length, 0, 1), (-1, length, 1))
    dtype = near.pick("type", "int64", "int32")
    if graph.chance(0.3):
        indices = near.constant(list(range(*limits)), dtype)
    else:
        indices = graph.node("Range", *(graph.parameter(limit, dtype, fed=0.4) for limit in limits))
    return graph.node("Gather", x, indices, axis=axis)


def split_concat(graph: Builder, near: NearMiss) -> Tensor:
    """A Split whose parts are joined again, along its axis or along a new one."""
    graph.need_opset(11)
    x = near.operand(2, 3, types=WITH_BYTES)
    axis = near.axis(0, x.rank)
    length = x.shape[axis]
    require(length > 1, "there is nothing to split")
    sizes = [1] * length if length < 5 else [1, length - 1]
    parts = graph.nodes("Split", len(sizes), x, axis=axis, split=sizes)
    parts = near.pick("order", parts, parts[::-1], parts[1:], parts + parts[:1])
    if length < 5 and graph.chance(0.4):
        new_axis = graph.axis(x.rank)
        squeezed = [graph.node("Squeeze", part, axes=[axis]) for part in parts]
        parts = [graph.node("Unsqueeze", part, axes=[new_axis]) for part in squeezed]
        axis = new_axis
    return graph.node("Concat", *parts, axis=near.axis(axis, x.rank))


def strided_blocks(graph: Builder, near: NearMiss) -> Tensor:
    """Four Slices of every second row and column, joined along the channels, as SpaceToDepth does."""
    graph.need_opset(11)
    side = graph.choice([2, 4])
    x = graph.operand(near.dtype(WITH_BYTES), (graph.integer(1, 2), graph.integer(1, 3), side, side))
    corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    corners = near.pick("order", corners, graph.random.sample(corners, 4), graph.random.choices(corners, k=4))
    ends = [near.pick("constant", graph.choice([_TO_THE_END, side]), 2)] * 2
    axes = near.pick("axis", [2, 3], [3, 2], [-2, -1])
    parts = [graph.node("Slice", x, starts=start, ends=ends, axes=axes, steps=[2, 2]) for start in corners]
    return graph.node("Concat", *parts, axis=near.axis(1, 4))


def repeated_layout(graph: Builder, near: NearMiss) -> Tensor:
    """The same cutting or growing operator twice, which may merge into one."""
    x = near.operand(1, 2, 3, types=WITH_BYTES)
    operator = graph.choice([*_CUTTING, *_GROWING, "Slice", "Pad"])
    return apply(graph, operator, apply(graph, operator, x))


def grown_and_cut(graph: Builder, near: NearMiss) -> Tensor:
    """An operator that grows a tensor and one that cuts it, which may cancel."""
    x = near.operand(1, 2, 3, types=WITH_BYTES)
    operators = [graph.choice(_GROWING), graph.choice(_CUTTING)]
    for operator in near.pick("order", operators, operators[::-1]):
        x = apply(graph, operator, x)
    return x


def _part(graph: Builder, near: NearMiss, x: Tensor, axis: int, start: int, end: int) -> Tensor:
    """Add the part of a tensor from one index of an axis to another."""
    length = x.shape[axis]
    if end == start + 1 and graph.chance(0.6):
        index = near.pick("constant", start, start - length)
        indices = near.pick("broadcast", graph.choice([index, [index]]), [[index]], [index, index])
        return graph.node("Gather", x, near.constant(indices, near.pick("type", "int64", "int32")), axis=axis)
    if end == length and graph.chance(0.5):
        end = _TO_THE_END
    step = near.pick("attribute", graph.option(1), 2)
    first = near.constant([near.pick("constant", start, start - length)], "int64")
    return graph.node("Slice", x, starts=first, ends=[end], axes=[axis], steps=[step] if step else None)
