"""Activations that exporters spell out, and chains of those that bound a value."""

import math

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.operators.entry import COMMON, WITH_BYTES
from onnx_matrix.generator.patterns.near_miss import NearMiss
from onnx_matrix.generator.patterns.surroundings import cast
from onnx_matrix.generator.tensor import Tensor

# The operators that fuse into a convolution or a product, with their attributes.
_FUSED = {
    "Clip": (),
    "Elu": ("alpha",),
    "HardSigmoid": ("alpha", "beta"),
    "HardSwish": (),
    "LeakyRelu": ("alpha",),
    "Relu": (),
    "Selu": ("alpha", "gamma"),
    "Sigmoid": (),
    "Softplus": (),
    "Softsign": (),
    "Tanh": (),
    "ThresholdedRelu": ("alpha",),
}


def activation(graph: Builder, near: NearMiss, x: Tensor) -> Tensor:
    """Add one of the activations that fuse into the node before them."""
    operator = graph.choice(["Relu", "Relu", "Clip", "Clip", *_FUSED])
    if operator == "Clip":
        return clip(graph, near, x)
    attributes = {name: graph.option(0.25, 1.5) for name in _FUSED[operator]}
    return graph.node(operator, x, **attributes)


def clip(graph: Builder, near: NearMiss, x: Tensor) -> Tensor:
    """Add a Clip with both bounds, one or none."""
    lowest = 0 if x.dtype.startswith("uint") else -3
    low = graph.choice([0, graph.integer(lowest, 2)])
    high = graph.choice([6, low + graph.integer(0, 3)])
    # From opset 13, the specification says that the upper bound wins.
    if graph.opset >= 13 and near.departs("order"):
        graph.need_opset(13)
        low, high = high, low
    bounds: dict[str, float | Tensor] = {}
    for name, bound in (("min", low), ("max", high)):
        if graph.chance(0.8):
            bounds[name] = near.constant(bound, x.dtype) if graph.opset >= 11 else float(bound)
    return graph.node("Clip", x, **bounds)


def bounds(graph: Builder, near: NearMiss) -> Tensor:
    """Relu, Clip, Min and Max in a row."""
    x = near.operand(1, 2, 4, types=WITH_BYTES, lowest_rank=0)
    for _ in range(graph.integer(2, 3)):
        operator = graph.choice(["Relu", "Relu", "Clip", "Clip", "Clip", "Min", "Max"])
        if operator == "Relu":
            x = graph.node("Relu", x)
        elif operator == "Clip":
            x = clip(graph, near, x)
        else:
            x = near.with_scalar(operator, x, graph.integer(-2, 3))
    return x


def gelu_erf(graph: Builder, near: NearMiss) -> Tensor:
    """x / 2 * (1 + erf(x / sqrt(2))), perhaps after a bias."""
    x = _perhaps_biased(graph, near)
    if graph.opset >= 20 and graph.chance(0.25):
        return graph.node("Gelu", x, approximate=graph.option("none", "tanh"))
    if graph.chance(0.85):
        scaled = near.with_scalar("Div", x, math.sqrt(2))
    else:
        scaled = near.with_scalar("Mul", x, math.sqrt(0.5))
    return _times_half(graph, near, x, near.with_scalar("Add", graph.node("Erf", scaled), 1))


def gelu_tanh(graph: Builder, near: NearMiss) -> Tensor:
    """x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x ** 3))), in its two usual spellings."""
    x = _perhaps_biased(graph, near)
    if x.dtype == "float16" and graph.chance(0.5):
        x = cast(graph, x, "float32")
    factor = math.sqrt(2 / math.pi)
    if graph.chance(0.5):
        cube = near.with_scalar("Mul", near.with_scalar("Pow", x, 3), 0.044715)
        inner = near.with_scalar("Mul", near.binary("Add", near.again(x), cube), factor)
    else:
        square = near.binary("Mul", near.with_scalar("Mul", x, 0.044715), near.again(x))
        inner = near.binary("Mul", near.with_scalar("Mul", x, factor), near.with_scalar("Add", square, 1))
    return _times_half(graph, near, x, near.with_scalar("Add", graph.node("Tanh", inner), 1))


def swish(graph: Builder, near: NearMiss) -> Tensor:
    """x * sigmoid(alpha * x), alone or as the gate of another tensor."""
    x = near.operand(1, 2, 3, lowest_rank=0)
    gated = None
    if x.rank and x.shape[-1] % 2 == 0 and graph.chance(0.4):
        halves = [x.shape[-1] // 2] * 2
        x, gated = graph.nodes("Split", 2, x, axis=x.rank - 1, split=halves)[:: near.pick("order", 1, -1)]
    elif graph.chance(0.3):
        gated = graph.operand(x.dtype, near.broadcast(x, x.shape))
    scaled = near.with_scalar("Mul", x, graph.choice([1.702, 1, -0.5])) if graph.chance(0.6) else x
    if graph.chance(0.85):
        y = near.binary("Mul", near.again(x), graph.node("Sigmoid", scaled))
    else:
        y = near.binary("Div", x, near.with_scalar("Add", graph.node("Exp", graph.node("Neg", scaled)), 1))
    return near.binary("Mul", y, gated) if gated else y


def hard_swish(graph: Builder, near: NearMiss) -> Tensor:
    """x * clip(x + 3, 0, 6) / 6, with or without the first factor."""
    x = near.operand(1, 2, 4, lowest_rank=0)
    if graph.chance(0.25):
        alpha = near.pick("attribute", 1 / 6, 0.25, None)
        gate = graph.node("HardSigmoid", x, alpha=alpha, beta=near.pick("attribute", 0.5, 0.25))
        return near.binary("Mul", near.again(x), gate)
    y = near.with_scalar("Add", x, 3)
    if graph.chance(0.5):
        y = graph.node("Clip", y, min=near.pick("constant", 0.0, 1.0), max=near.pick("constant", 6.0, 5.0))
    else:
        y = near.with_scalar("Min", graph.node("Relu", y), 6)
    if graph.chance(0.7):
        y = near.binary("Mul", near.again(x), y)
    return near.with_scalar("Div", y, 6) if graph.chance(0.5) else near.with_scalar("Mul", y, 1 / 6)


def softplus(graph: Builder, near: NearMiss) -> Tensor:
    """log(1 + exp(x)), alone or inside Mish."""
    x = graph.operand(near.dtype(), near.shape(1, 2, 3), -2, 4)
    y = graph.node("Log", near.with_scalar("Add", graph.node("Exp", x), 1))
    return near.binary("Mul", near.again(x), graph.node("Tanh", y)) if graph.chance(0.5) else y


def leaky_relu(graph: Builder, near: NearMiss) -> Tensor:
    """A slope for the negative values, as a maximum, a choice or a sum."""
    x = near.operand(1, 2, 4, types=COMMON)
    slope = graph.choice([0.25, 0.25, 2, -1])
    form = graph.choice(["Max", "Where", "Add"])
    if form == "Add":
        negative = near.with_scalar("Mul", near.with_scalar("Min", x, 0), slope)
        return near.binary("Add", graph.node("Relu", near.again(x)), negative)
    sloped = near.with_scalar("Mul", near.again(x), slope)
    if form == "Max":
        return near.binary("Max", x, sloped)
    return graph.node("Where", near.with_scalar("Greater", x, 0), x, sloped)


def softmax(graph: Builder, near: NearMiss) -> Tensor:
    """exp(x - max) / sum, perhaps with its logarithm."""
    x = near.operand(2, 3)
    axis = near.axis(-1, x.rank)
    if graph.chance(0.25):
        return graph.node("Log", graph.node("Softmax", x, axis=axis))
    if graph.chance(0.6):
        largest = graph.node("ReduceMax", x, axes=[axis], keepdims=near.pick("attribute", 1, 0))
        x = near.binary("Sub", x, largest)
    powers = graph.node("Exp", x)
    axes = [near.axis(axis, x.rank)]
    total = graph.node("ReduceSum", powers, axes=axes, keepdims=near.pick("attribute", 1, 0))
    if graph.chance(0.3):
        return near.binary("Sub", x, graph.node("Log", total))
    return near.binary("Div", powers, total)


def _perhaps_biased(graph: Builder, near: NearMiss) -> Tensor:
    # Far below zero, the result is a difference of nearly equal numbers.
    x = graph.operand(near.dtype(), near.shape(1, 2, 3, lowest_rank=0), -1, 3)
    return near.binary("Add", x, near.bias(x, -1, -0.5, 1)) if graph.chance(0.5) else x


def _times_half(graph: Builder, near: NearMiss, x: Tensor, gate: Tensor) -> Tensor:
    """Add the product of x, the gate and a half, in any grouping."""
    grouping = graph.choice(["x", "x", "x", "gate", "product"])
    if grouping == "x":
        return near.binary("Mul", near.with_scalar("Mul", near.again(x), 0.5), gate)
    if grouping == "gate":
        return near.binary("Mul", near.again(x), near.with_scalar("Mul", gate, 0.5))
    return near.with_scalar("Mul", near.binary("Mul", near.again(x), gate), 0.5)
