"""What a model's operators require of the dimensions of its inputs."""

import itertools
import math
from collections.abc import Iterator

from onnx_matrix.graph.flow import Flow, Shape, attribute, operand
from onnx_matrix.graph.proto import pb
from onnx_matrix.record import Record

# The position of each convolution's weight.
_CONVOLUTIONS = {"Conv": 1, "ConvInteger": 1, "FusedConv": 1, "QLinearConv": 3}
_POOLS = {"AveragePool", "LpPool", "MaxPool", "QLinearAveragePool"}
_ELEMENTWISE = {"Add", "And", "Div", "Equal", "Greater", "Less", "Max", "Min", "Mul", "Or", "Pow", "Sub"}
_KEEP_SHAPE = {"Cast", "Clip", "DequantizeLinear", "Dropout", "DynamicQuantizeLinear", "Identity"}
_KEEP_SHAPE |= {"QuantizeLinear", "Relu", "Sigmoid", "Tanh"}

Dim = int | str
"""A fixed size, or the key that all dimensions of one size share."""
Dims = tuple[Dim, ...]


def convolution_weight(node: "pb.NodeProto", flow: Flow) -> Shape:
    """The shape of a convolution's weight; empty if it is unknown, or the node is no convolution."""
    if node.op_type not in _CONVOLUTIONS:
        return ()
    return flow.fixed_shape(operand(node, _CONVOLUTIONS[node.op_type])) or ()


def equal_pairs(inputs: dict[str, Dims], flow: Flow) -> Iterator[tuple[Dim, Dim]]:
    """Pairs of dimensions that the first operators on each input need to be equal, in both orders."""
    known = dict(inputs)

    def dims_of(name: str) -> Dims:
        return known.get(name) or flow.fixed_shape(name) or ()

    def has_dims(name: str) -> bool:
        return name in known or flow.fixed_shape(name) is not None

    for node in flow.nodes:
        if not any(name in known for name in node.input):
            continue
        op = node.op_type
        first = dims_of(operand(node, 0))
        second = dims_of(operand(node, 1))
        if op in _KEEP_SHAPE and first:
            known[node.output[0]] = first
        elif op == "Transpose":
            order = attribute(node, "perm", ())
            if sorted(order) == list(range(len(first))):
                known[node.output[0]] = tuple(first[axis] for axis in order)
        elif op in _ELEMENTWISE and all(map(has_dims, node.input)):
            known[node.output[0]] = _broadcast(first, second)
        for one, other in _equal_at(node, first, second, flow):
            yield one, other
            yield other, one


def _broadcast(first: Dims, second: Dims) -> Dims:
    from_last = itertools.zip_longest(reversed(first), reversed(second), fillvalue=1)
    return tuple(other if one == 1 else one for one, other in from_last)[::-1]


def _equal_at(node: "pb.NodeProto", first: Dims, second: Dims, flow: Flow) -> list[tuple[Dim, Dim]]:
    """The dimensions that one node needs to be equal, given those of its first two operands."""
    op = node.op_type
    from_last = list(zip(reversed(first), reversed(second), strict=False))
    if op in _ELEMENTWISE:
        return [pair for pair in from_last if 1 not in pair]
    if op == "LayerNormalization":
        return from_last
    if op in ("MatMul", "MatMulInteger") and first and second:
        rows = second[-2] if len(second) > 1 else second[0]
        return [(first[-1], rows)]
    if op == "Gemm" and len(first) == len(second) == 2:
        columns = first[0] if attribute(node, "transA", 0) else first[1]
        rows = second[1] if attribute(node, "transB", 0) else second[0]
        return [(columns, rows)]
    if op in ("BatchNormalization", "InstanceNormalization") and len(first) > 1 and second:
        return [(first[1], second[0])]
    weight = convolution_weight(node, flow)
    if len(weight) == len(first) > 2:
        pairs: list[tuple[Dim, Dim]] = [(first[1], weight[1] * attribute(node, "group", 1))]
        if side := _side_for_patches(node, weight, flow):
            pairs += [(dim, side) for dim in first[2:]]
        return pairs
    return []


def _side_for_patches(convolution: "pb.NodeProto", weight: Shape, flow: Flow) -> int:
    """The side of the image for a convolution that cuts a vision transformer's patches; else 0.

    Such a model takes only the image that has one patch for each row of its table of positions.
    """
    if len(weight) != 4 or weight[2] < 4 or attribute(convolution, "strides", ()) != weight[2:]:
        return 0
    for tensor in flow.model.graph.initializer:
        if len(tensor.dims) != 3:
            continue
        batch, positions, channels = tensor.dims
        if batch == 1 and positions > 3 and channels == weight[0]:
            return math.isqrt(positions) * weight[2]  # the root drops the class token
    return 0


class Footprint(Record):
    """How the elements of a value lie on an input."""

    stride: int = 1
    """The step in the input from one element to the next."""
    span: int = 1
    """The smallest input that gives one element."""


def has_windows(flow: Flow) -> bool:
    """Whether any input can have a footprint other than the default."""
    windowed = {*_CONVOLUTIONS, *_POOLS, "SpaceToDepth"}
    return any(node.op_type in windowed for node in flow.nodes)


def largest_footprint(name: str, flow: Flow) -> Footprint:
    """The largest stride and span of the convolutions and pools that an input passes through."""
    footprints = {name: Footprint()}
    for node in flow.nodes:
        incoming = [footprints[source] for source in node.input if source in footprints]
        if incoming and node.op_type not in ("Shape", "Size"):
            outgoing = _footprint_after(node, _largest(incoming), flow)
            footprints.update(dict.fromkeys(node.output, outgoing))
    return _largest(list(footprints.values()))


def _largest(footprints: list[Footprint]) -> Footprint:
    return Footprint(max(each.stride for each in footprints), max(each.span for each in footprints))


def _footprint_after(node: "pb.NodeProto", before: Footprint, flow: Flow) -> Footprint:
    op = node.op_type
    if op in _CONVOLUTIONS or op in _POOLS:
        step = max((1, *attribute(node, "strides", ())))
        return Footprint(before.stride * step, before.span + _border_lost(node, flow) * before.stride)
    if op == "SpaceToDepth":
        return Footprint(before.stride * max(1, attribute(node, "blocksize", 1)), before.span)
    if op in ("ConvTranspose", "DepthToSpace", "Resize", "Upsample"):
        return Footprint(max(1, before.stride // 2), before.span)
    return before


def _border_lost(node: "pb.NodeProto", flow: Flow) -> int:
    """How many elements a convolution or a pool takes off an axis, beyond what its padding adds."""
    if any(entry.name == "auto_pad" and entry.s.startswith(b"SAME") for entry in node.attribute):
        return 0
    kernel: int = max(attribute(node, "kernel_shape", convolution_weight(node, flow)[2:]), default=1)
    dilation: int = max(attribute(node, "dilations", ()), default=1)
    padding: int = 2 * max(attribute(node, "pads", ()), default=0)
    return max(0, (kernel - 1) * dilation - padding)
