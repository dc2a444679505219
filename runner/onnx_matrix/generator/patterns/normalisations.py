"""Normalisations that exporters spell out, and those that fold into the node before them."""

import math

import numpy as np

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.operators.entry import SINGLE
from onnx_matrix.generator.patterns.near_miss import NearMiss
from onnx_matrix.generator.patterns.surroundings import cast
from onnx_matrix.generator.sample import Array
from onnx_matrix.generator.tensor import Tensor, require

# The large ones show an epsilon that is lost or misplaced.
_EPSILONS = (1e-5, 0.125, 0.5)


def layer_norm(graph: Builder, near: NearMiss) -> Tensor:
    """(x - mean) / sqrt(variance + epsilon) * scale + bias."""
    return spelled_layer_norm(graph, near, near.operand(2, 3, 3, 4))


def rms_norm(graph: Builder, near: NearMiss) -> Tensor:
    """x / sqrt(mean(x ** 2) + epsilon) * scale."""
    given = near.operand(2, 3, 3, 4)
    x = _widened(graph, given)
    deviation = _root_of_mean_square(graph, near, x, _axes(graph, near, x))
    if near.departs("operator", 0.3):
        normal = near.binary("Mul", x, graph.node("Reciprocal", deviation))
    else:
        normal = near.binary("Div", near.again(x), deviation)
    normal = _cast_like(graph, normal, given)
    return near.binary("Mul", normal, near.bias(normal))


def skip_norm(graph: Builder, near: NearMiss) -> Tensor:
    """A residual sum, perhaps with a bias, before a layer normalisation."""
    x = near.operand(3, types=SINGLE)
    if graph.chance(0.3):
        x = graph.node("MatMul", x, near.weights(x, x.shape[-1:] * 2, -1, 1))
    if graph.chance(0.5):
        x = near.binary("Add", x, near.bias(x))
    total = near.binary("Add", x, graph.operand(x.dtype, near.broadcast(x, x.shape)))
    if graph.opset < 17 or graph.chance(0.2):
        return spelled_layer_norm(graph, near, total)
    axis = near.axis(-1, total.rank)
    shape = near.pick("broadcast", total.shape[axis:], total.shape[-1:], (1,))
    scale = near.weights(total, shape)
    epsilon = graph.option(*_EPSILONS)
    require(all(total.shape[axis:]), "an empty set has no mean")
    if total.size:
        rows = total.array.reshape(-1, math.prod(total.shape[axis:])).astype(np.float64)
        _require_spread(rows.mean(axis=1), np.sqrt(rows.var(axis=1) + (epsilon or 0)))
    if graph.opset >= 23 and graph.chance(0.4):
        return graph.node("RMSNormalization", total, scale, axis=axis, epsilon=epsilon)
    bias = near.weights(total, shape) if graph.chance(0.8) else None
    count = near.pick("shared", 1, 2, 3)
    return graph.nodes("LayerNormalization", count, total, scale, bias, axis=axis, epsilon=epsilon)[0]


def group_norm(graph: Builder, near: NearMiss) -> Tensor:
    """An instance normalisation of groups of channels, between two reshapes."""
    groups = graph.integer(1, 3)
    shape = (graph.integer(1, 2), groups * graph.integer(1, 3), graph.integer(2, 3), graph.integer(2, 3))
    x = graph.operand(near.dtype(), shape)
    grouped = graph.node("Reshape", x, shape=[0, groups, -1])
    scale = near.pick("constant", np.ones(groups), graph.array(x.dtype, [groups]))
    bias = near.pick("constant", np.zeros(groups), graph.array(x.dtype, [groups]))
    parameters = [near.constant(values, x.dtype) for values in (scale, bias)]
    normal = graph.node("InstanceNormalization", grouped, *parameters, epsilon=graph.option(*_EPSILONS))
    restored = near.pick("shape", list(shape), [shape[0], shape[1], shape[3], shape[2]])
    y = graph.node("Reshape", normal, shape=restored)
    y = near.binary("Mul", y, near.bias(y, 1))
    return near.binary("Add", y, near.bias(y, 1))


def l2_norm(graph: Builder, near: NearMiss) -> Tensor:
    """x over its length, which is kept from zero by a sum or by a maximum."""
    x = near.operand(2, 3, 4)
    axes = _axes(graph, near, x)
    keepdims = near.pick("attribute", 1, 0)
    floor = graph.choice(["Add", "Max"])
    epsilon = graph.choice([1e-5, 4.0])
    if graph.chance(0.5):
        length = near.with_scalar(floor, graph.node("ReduceL2", x, axes=axes, keepdims=keepdims), epsilon)
    else:
        total = graph.node("ReduceSum", near.with_scalar("Pow", x, 2), axes=axes, keepdims=keepdims)
        length = graph.node("Sqrt", near.with_scalar(floor, total, epsilon))
    return near.binary("Div", near.again(x), length)


def matmul_batch_norm(graph: Builder, near: NearMiss) -> Tensor:
    """A product with constant weights, perhaps reshaped or transposed, before a batch normalisation."""
    x = near.operand(2, lowest_rank=2)
    width = graph.choice([x.shape[0], x.shape[-1], graph.integer(1, 5)])
    y = graph.node("MatMul", x, near.weights(x, (x.shape[-1], width)))
    for _ in range(graph.choice([0, 0, 1, 2])):
        if graph.chance(0.5):
            y = graph.node("Transpose", y, perm=graph.permutation(y.rank))
        else:
            y = graph.node("Reshape", y, shape=graph.choice([[-1, width], [width, -1], [1, -1, width]]))
    return batch_norm(graph, near, y)


def batch_norm(graph: Builder, near: NearMiss, x: Tensor) -> Tensor:
    """Add a batch normalisation with constant statistics."""
    require(x.size, "an empty batch")
    channels = x.shape[1:2]
    scale, bias, mean = (near.weights(x, channels) for _ in range(3))
    variance = near.weights(x, channels, 0.25, 3)
    return graph.node("BatchNormalization", x, scale, bias, mean, variance, epsilon=graph.option(*_EPSILONS))


def spelled_layer_norm(graph: Builder, near: NearMiss, given: Tensor) -> Tensor:
    """Add a layer normalisation of a tensor, in the operators that there were before it had its own."""
    x = _widened(graph, given)
    axes = _axes(graph, near, x)
    mean = graph.node("ReduceMean", x, axes=axes, keepdims=near.pick("attribute", 1, 0))
    centred = near.binary("Sub", near.again(x), mean)
    if near.departs("axis", 0.3):
        axes = _axes(graph, near, x)
    deviation = _root_of_mean_square(graph, near, centred, axes)
    _require_spread(mean.array, deviation.array)
    # Some exporters subtract the mean a second time.
    if graph.chance(0.2):
        centred = near.binary("Sub", near.again(x), mean)
    normal = _cast_like(graph, near.binary("Div", centred, deviation), given)
    scaled = near.binary("Mul", normal, near.weights(normal, near.broadcast(normal, _over(x, axes))))
    return near.binary("Add", scaled, near.weights(scaled, near.broadcast(scaled, _over(x, axes))))


def _require_spread(means: Array, deviations: Array) -> None:
    """Reject values so close together that a fused kernel's variance, E[x^2] - E[x]^2, loses its digits."""
    require(np.abs(means).max(initial=0) <= 10 * deviations.min(initial=np.inf), "rounding is amplified")


def _root_of_mean_square(graph: Builder, near: NearMiss, x: Tensor, axes: list[int] | None) -> Tensor:
    square = graph.node("Mul", x, x) if graph.chance(0.1) else near.with_scalar("Pow", x, 2)
    mean = graph.node("ReduceMean", square, axes=axes, keepdims=near.pick("attribute", 1, 0))
    return graph.node("Sqrt", near.with_scalar("Add", mean, graph.choice(_EPSILONS)))


def _axes(graph: Builder, near: NearMiss, x: Tensor) -> list[int] | None:
    """Return the last axis, or else the last two, any others, or None for all."""
    graph.need_opset(11)
    return near.pick(
        "axis", [graph.choice([-1, -1, x.rank - 1])], [-2, -1][-x.rank :], graph.axes(x.rank), None
    )


def _over(x: Tensor, axes: list[int] | None) -> tuple[int, ...]:
    """Return the shape of a scale for a normalisation over this many of the last axes."""
    return x.shape[-len(axes) :] if axes else x.shape


def _widened(graph: Builder, x: Tensor) -> Tensor:
    """Return a tensor of another float type cast to float32, as mixed precision does, or as it is."""
    if x.dtype == "float32" or graph.chance(0.4):
        return x
    return cast(graph, x, "float32")


def _cast_like(graph: Builder, x: Tensor, like: Tensor) -> Tensor:
    if x.dtype == like.dtype or graph.chance(0.3):
        return x
    return cast(graph, x, like.dtype)
