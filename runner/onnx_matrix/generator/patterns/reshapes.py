"""Reshapes that merge, that are computed from shapes, or that spell out another operator."""

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.operators.entry import WITH_BYTES
from onnx_matrix.generator.patterns.near_miss import NearMiss
from onnx_matrix.generator.patterns.surroundings import apply, cast
from onnx_matrix.generator.tensor import Tensor, require

_RESHAPING = ("Reshape", "Reshape", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Expand")
_REDUCING = ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceL1", "ReduceL2")


def reshape_chain(graph: Builder, near: NearMiss) -> Tensor:
    """Operators in a row that change only the shape."""
    shape = list(near.shape(1, 2, 3, 4, lowest_rank=0))
    if near.departs("constant"):
        # A zero in a Reshape's shape has two meanings.
        shape.insert(graph.integer(0, len(shape)), 0)
    x = graph.operand(near.dtype(WITH_BYTES), shape)
    for _ in range(graph.integer(2, 3)):
        x = apply(graph, graph.choice(_RESHAPING), x)
    return x


def computed_shape(graph: Builder, near: NearMiss) -> Tensor:
    """A Reshape to lengths that are read from its own operand, or else from another tensor or axis."""
    graph.need_opset(11)
    x = near.operand(2, 3, 4)
    require(x.size, "a length of zero means another thing to a Reshape")
    source = x
    if near.departs("operator"):
        source = graph.operand(x.dtype, graph.random.sample(x.shape, x.rank))
    kept = graph.integer(1, max(1, x.rank - 1))
    axes = near.pick("axis", list(range(kept)), graph.permutation(x.rank)[:kept])
    lengths = [_length(graph, near, source, axis) for axis in axes]
    if near.departs("constant"):
        lengths.insert(graph.integer(0, kept), graph.constant([1], "int64"))
    lengths.insert(near.pick("order", len(lengths), 0), graph.constant([-1], "int64"))
    shape = graph.node("Concat", *lengths, axis=0)
    return graph.node("Reshape", x, shape, allowzero=near.pick("attribute", None, 1))


def shape_reader(graph: Builder, near: NearMiss) -> Tensor:
    """A tensor of which only the shape is used, so that what computes it may be dropped or folded."""
    x = near.operand(1, 2, 3, types=WITH_BYTES)
    y = apply(graph, graph.choice(["Cast", "Cast", "Transpose", "Slice", "Pad", "Tile", *_RESHAPING]), x)
    shape = apply(graph, "Shape", y)
    use = graph.choice(["ConstantOfShape", "Expand", "ReduceProd", "Gather", "Slice", "Cast"])
    if use == "ConstantOfShape":
        return graph.node(use, shape, value=graph.array("float32", [1]))
    if use == "Expand":
        return graph.node(use, graph.operand(x.dtype, ()), shape)
    return apply(graph, use, shape)


def shuffled_blocks(graph: Builder, near: NearMiss) -> Tensor:
    """Reshape, Transpose and Reshape that spell out DepthToSpace, SpaceToDepth or a shuffle of channels."""
    batch, channels, height, width = (graph.integer(1, 2) for _ in range(4))
    deep = (batch, 4 * channels, height, width)
    wide = (batch, channels, 2 * height, 2 * width)
    source, split, order, target = graph.choice(
        [
            (deep, (batch, 2, 2, channels, height, width), (0, 3, 4, 1, 5, 2), wide),
            (deep, (batch, channels, 2, 2, height, width), (0, 1, 4, 2, 5, 3), wide),
            (wide, (batch, channels, height, 2, width, 2), (0, 3, 5, 1, 2, 4), deep),
            (deep, (batch, 2, 2 * channels, height, width), (0, 2, 1, 3, 4), deep),
        ]
    )
    x = graph.operand(near.dtype(WITH_BYTES), near.pick("shape", source, source[::-1]))
    y = graph.node("Transpose", graph.node("Reshape", x, shape=split), perm=near.order(order))
    return graph.node("Reshape", y, shape=near.pick("order", target, (*target[:2], target[3], target[2])))


def reduction_chain(graph: Builder, near: NearMiss) -> Tensor:
    """A reduction after another one, or beside an operator that adds or removes its axes."""
    x = near.operand(2, 3, 4, types=("float32", "float64", "int32", "int64"))
    operator = graph.choice(_REDUCING)
    if graph.chance(0.5):
        x = apply(graph, graph.choice(["Unsqueeze", "Reshape", "Concat", "Expand", "Pad"]), x)
    y = apply(graph, operator, x)
    follower = graph.choice([operator, operator, "Unsqueeze", "Squeeze", "Reshape"])
    return apply(graph, near.pick("operator", follower, *_REDUCING), y)


def _length(graph: Builder, near: NearMiss, x: Tensor, axis: int) -> Tensor:
    """Add the length of an axis, as a tensor of one element."""
    form = graph.choice(["Gather", "Gather", "Gather", "Slice", "Shape"])
    if form == "Shape" and graph.opset >= 15:
        return graph.node("Shape", x, start=axis, end=axis + 1)
    start = 1 if graph.opset >= 15 and near.departs("attribute") else None
    shape = graph.node("Shape", x, start=start)
    if form == "Slice":
        return graph.node("Slice", shape, starts=[axis], ends=[axis + 1])
    length = graph.node("Gather", shape, near.constant(graph.choice([axis, axis, axis - x.rank]), "int64"))
    if near.departs("type", 0.3):
        length = cast(graph, cast(graph, length, "int32"), "int64")
    return graph.node("Unsqueeze", length, axes=[0])
