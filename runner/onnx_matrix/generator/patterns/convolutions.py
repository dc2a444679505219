"""Convolutions and pools, with the nodes that fold into them."""

from typing import Any

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.patterns.activations import activation
from onnx_matrix.generator.patterns.near_miss import NearMiss
from onnx_matrix.generator.patterns.normalisations import batch_norm
from onnx_matrix.generator.patterns.surroundings import apply, cast
from onnx_matrix.generator.tensor import Tensor, require

# A layout in blocks takes channels in multiples of a vector's width, and pads the others.
_BLOCKED_CHANNELS = (16, 16, 16, 8, 32, 20, 3)
_AFTER_BLOCKS = ("Resize", "Transpose", "GlobalAveragePool", "GlobalMaxPool", "Softmax", "ReduceMean")


def conv_affine(graph: Builder, near: NearMiss) -> Tensor:
    """A convolution whose channels are then scaled, shifted or normalised."""
    x = image(graph, near)
    y = apply(graph, "ConvTranspose", x) if near.departs("operator", 0.4) else conv(graph, near, x)
    for _ in range(graph.choice([1, 1, 2])):
        operator = graph.choice(["Add", "Mul", "BatchNormalization"])
        if operator == "BatchNormalization":
            y = batch_norm(graph, near, y)
        else:
            y = near.binary(operator, y, near.bias(y, 1))
    return y


def conv_activation(graph: Builder, near: NearMiss) -> Tensor:
    """A convolution with an activation, a residual sum, or both."""
    y = conv(graph, near, image(graph, near))
    if graph.chance(0.5):
        y = near.binary("Add", y, graph.operand(y.dtype, near.broadcast(y, y.shape)))
        if graph.chance(0.3):
            return y
    return activation(graph, near, y)


def scaled_conv(graph: Builder, near: NearMiss) -> Tensor:
    """A scale or a shift before a convolution, which its padding does not get."""
    x = image(graph, near)
    return conv(graph, near, near.binary(graph.choice(["Mul", "Add"]), x, near.bias(x, 1)))


def channel_blocks(graph: Builder, near: NearMiss) -> Tensor:
    """Convolutions with enough channels for a layout in blocks, and the nodes that stay in that layout."""
    side = graph.integer(2, 3)
    shape = (graph.choice([1, 1, 2]), graph.choice(_BLOCKED_CHANNELS), side, side)
    if graph.chance(0.2):
        channels_last = graph.input(graph.array("float32", (shape[0], side, side, shape[1]), -1, 1))
        x = graph.node("Transpose", channels_last, perm=near.order([0, 3, 1, 2]))
    else:
        x = graph.input(graph.array("float32", shape, -1, 1))
    y = _wide_conv(graph, near, x, graph.choice(_BLOCKED_CHANNELS))
    for _ in range(graph.integer(1, 2)):
        y = _in_blocks(graph, near, x, y)
    return y


def pad_conv(graph: Builder, near: NearMiss) -> Tensor:
    """A Pad that could be the convolution's own padding."""
    return conv(graph, near, _padded(graph, near))


def pad_average_pool(graph: Builder, near: NearMiss) -> Tensor:
    """A Pad that could be the pool's own padding."""
    return pool(graph, near, "AveragePool", _padded(graph, near), near.pick("shape", 1, 0))


def pad_max_pool(graph: Builder, near: NearMiss) -> Tensor:
    """A Pad that could be the pool's own padding."""
    operator = near.pick("operator", "MaxPool", "LpPool")
    return pool(graph, near, operator, _padded(graph, near), near.pick("shape", 1, 0))


def image(graph: Builder, near: NearMiss) -> Tensor:
    """Add a small batch of images, or else of signals or volumes."""
    rank = near.pick("shape", 2, 1, 3)
    channels = graph.integer(1, 4)
    lengths = [graph.choice([channels + 1, graph.integer(2, 6 - rank)]) for _ in range(rank)]
    return graph.operand(near.dtype(), (graph.choice([1, 1, 2]), channels, *lengths), -2, 2)


def conv(graph: Builder, near: NearMiss, x: Tensor) -> Tensor:
    """Add a convolution with constant weights."""
    channels = x.shape[1]
    group = graph.choice([1, 1, channels])
    maps = group * graph.integer(1, 3)
    settings = window(graph, near, x)
    weights = near.weights(x, (maps, channels // group, *settings["kernel_shape"]), -1, 1)
    bias = near.weights(x, [maps]) if graph.chance(0.5) else None
    return graph.node("Conv", x, weights, bias, group=group, **settings)


def pool(graph: Builder, near: NearMiss, operator: str, x: Tensor, room: int = 0) -> Tensor:
    settings = window(graph, near, x, room)
    if operator == "AveragePool":
        settings["count_include_pad"] = graph.option(0, 1)
    # Which of two equal elements gives the index is not specified.
    has_indices = operator == "MaxPool" and near.departs("shared") and len(set(x.array.flat)) == x.size
    if "auto_pad" not in settings and near.departs("attribute", 0.3):
        settings["ceil_mode"] = 1
    return graph.nodes(operator, 2 if has_indices else 1, x, **settings)[0]


def window(graph: Builder, near: NearMiss, x: Tensor, room: int = 0) -> dict[str, Any]:
    """Return the attributes of a window that fits the tensor, and is never wholly in its padding.

    Where the tensor is long enough, that would still hold with `room` more padding on each side.
    """
    require(x.size and x.rank > 2, "there is no image")
    lengths = x.shape[2:]
    kernel = [min(length, graph.integer(1 + room, 3)) for length in lengths]
    settings: dict[str, Any] = {"kernel_shape": kernel}
    if graph.chance(0.3):
        settings["strides"] = [graph.integer(1, min(2, size)) for size in kernel]
    if near.departs("attribute", 0.4):
        settings["auto_pad"] = graph.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])
    elif graph.chance(0.4):
        settings["pads"] = [graph.integer(0, max(0, size - 1 - room)) for size in kernel * 2]
    elif near.departs("attribute"):
        fits = [2 * size - 1 <= length for size, length in zip(kernel, lengths, strict=True)]
        settings["dilations"] = [2 if fit else 1 for fit in fits]
    return settings


def _padded(graph: Builder, near: NearMiss) -> Tensor:
    """Add an image with zeros around it, or else one that is cropped or padded in another way."""
    x = image(graph, near)
    lowest = near.pick("order", 0, -1)
    before = [0, 0] + [graph.integer(lowest, 1) for _ in x.shape[2:]]
    after = [0, 0] + [graph.integer(lowest, 1) for _ in x.shape[2:]]
    if near.departs("axis", 0.4):
        before[graph.integer(0, 1)] = 1
    if near.departs("shape", 0.4):
        after[-1] = 3
    mode = graph.option("constant")
    if lowest == 0 and near.departs("attribute", 0.3):
        require(max(after) < 2, "more padding than there is to reflect")
        mode = graph.choice(["edge", "reflect"])
    value = near.pick("constant", graph.option(0.0), 1.5, -8.0)
    if graph.opset < 11:
        return graph.node("Pad", x, pads=before + after, mode=mode, value=value)
    axes = None
    if graph.opset >= 18 and near.departs("axis"):
        axes = graph.permutation(x.rank)[: graph.choice([x.rank, x.rank, 2])]
        before = [before[axis] for axis in axes]
        after = [after[axis] for axis in axes]
    filler = None if value is None else near.constant(value, x.dtype)
    x = graph.node("Pad", x, near.constant(before + after, "int64"), filler, mode=mode, axes=axes)
    cast_chance = 0.05 if x.dtype == "float32" else 0.5
    return cast(graph, x, "float32") if graph.chance(cast_chance) else x


def _wide_conv(graph: Builder, near: NearMiss, x: Tensor, maps: int) -> Tensor:
    """Add a convolution that keeps the size of the image: pointwise, depthwise, in groups or plain."""
    channels = x.shape[1]
    groups = [group for group in (1, 1, 2, channels) if channels % group == 0 and maps % group == 0]
    group = graph.choice(groups)
    size = graph.choice([1, 1, 2])
    weights = near.weights(x, (maps, channels // group, size, size), -0.5, 0.5)
    bias = near.weights(x, [maps]) if graph.chance(0.5) else None
    return graph.node("Conv", x, weights, bias, group=group, pads=[size - 1, 0, 0, size - 1])


def _in_blocks(graph: Builder, near: NearMiss, x: Tensor, y: Tensor) -> Tensor:
    """Add a node after `y` that can work on channels in blocks. `x` is the image that `y` came from."""
    require(y.rank == 4 and y.size, "there is no image")
    follower = graph.choice(["join", "join", "activation", "pool", "norm", "scale", "other", "other"])
    if follower == "activation":
        return activation(graph, near, y)
    if follower == "pool":
        return pool(graph, near, graph.choice(["MaxPool", "AveragePool"]), y)
    if follower == "norm":
        return batch_norm(graph, near, y)
    if follower == "scale":
        return near.binary(graph.choice(["Mul", "Add"]), y, near.bias(y, 1))
    if follower == "other":
        return apply(graph, graph.choice(_AFTER_BLOCKS), y)
    other = y if graph.chance(0.2) else _wide_conv(graph, near, x, y.shape[1])
    operator = graph.choice(["Add", "Sum", "Mul", "Concat"])
    if operator == "Concat":
        return graph.node("Concat", y, other, axis=near.axis(1, 4))
    if graph.chance(0.3):
        other = graph.node("GlobalAveragePool", other)
    return near.binary(operator, y, other)
