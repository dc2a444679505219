"""The shape of each generated input."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from onnx_matrix.cases.case import Generation
from onnx_matrix.errors import InputError
from onnx_matrix.graph.flow import Flow, Shape, attribute, operand
from onnx_matrix.graph.ports import Port
from onnx_matrix.graph.proto import pb

# Exporters number every unknown dimension apart, even those that must agree.
_ANONYMOUS = re.compile(r"unk__\d+|.*_dynamic_axes_\d+|(p2o\.)?DynamicDimension\.\d+|\?|-1|None|\*")
_PAST = re.compile(r"past(?!.*encoder)", re.IGNORECASE)
_CONVOLUTIONS = {"Conv": 1, "ConvInteger": 1, "FusedConv": 1, "QLinearConv": 3}
_POOLS = {"AveragePool", "LpPool", "MaxPool", "QLinearAveragePool"}
_ELEMENTWISE = {"Add", "And", "Div", "Equal", "Greater", "Less", "Max", "Min", "Mul", "Or", "Pow", "Sub"}
_KEEP_SHAPE = {"Cast", "Clip", "DequantizeLinear", "Dropout", "DynamicQuantizeLinear", "Identity"}
_KEEP_SHAPE |= {"QuantizeLinear", "Relu", "Sigmoid", "Tanh"}
_LARGEST_STRIDE = {1: 4096, 2: 128}

Dim = int | str
"""A fixed size, or the key that all dimensions of one size share."""


def shapes_for(ports: list[Port], flow: Flow, generation: Generation) -> dict[str, Shape]:
    dims = {port.name: _dims(port, flow, generation) for port in ports}
    sizes = _asked(ports, dims, generation)
    twins = _twins(dims)
    for first, second in _demands(dims, flow):
        if isinstance(first, str) and isinstance(second, str):
            twins.append((first, second))
        elif isinstance(first, str) and isinstance(second, int):
            sizes.setdefault(first, second)
    ids, past, mask = _decoder_dims(dims)
    if isinstance(ids, str) and any(node.op_type == "GroupQueryAttention" for node in flow.nodes):
        sizes.setdefault(ids, 1)  # with a past, it takes several tokens only in a batch of one
    keys = list(dict.fromkeys(dim for shape in dims.values() for dim in shape if isinstance(dim, str)))
    candidates = _candidates(ports, dims, flow)
    for key in sorted(keys, key=lambda key: key == mask or not key.isidentifier()):
        _spread(sizes, twins)
        if key in sizes:
            continue
        if key == mask and (total := _sum([ids, past], sizes)):
            sizes[key] = total
        else:
            fresh = (size for size in candidates[key] if size not in sizes.values())
            sizes[key] = _sum(key.split("+"), sizes) or next(fresh)
    ruled = {name: rule.shape for name, rule in generation.inputs.items() if rule.shape is not None}
    return {
        name: tuple(ruled.get(name, (sizes[dim] if isinstance(dim, str) else dim for dim in shape)))
        for name, shape in dims.items()
    }


def past_length(shapes: dict[str, Shape]) -> int:
    """How many tokens a decoder's cache already holds."""
    return next((shape[-2] for name, shape in shapes.items() if _PAST.match(name) and len(shape) > 2), 0)


def _dims(port: Port, flow: Flow, generation: Generation) -> tuple[Dim, ...]:
    declared = () if "map" in port.kinds else port.shape  # runtimes take maps of scalars
    if declared is None:
        rule = generation.inputs.get(port.name)
        weights = (_conv_weight(node, flow) for node, position in flow.consumers[port.name] if position == 0)
        rank = len(rule.shape) if rule and rule.shape is not None else max(map(len, weights), default=0) or 2
        declared = (None,) * rank
    return tuple(
        f"?{axis}"
        if dim is None or (isinstance(dim, str) and _ANONYMOUS.fullmatch(dim) and dim not in generation.dims)
        else dim
        for axis, dim in enumerate(declared)
    )


def _asked(ports: list[Port], dims: dict[str, tuple[Dim, ...]], generation: Generation) -> dict[str, int]:
    sizes = dict(generation.dims)
    for port in ports:
        rule = generation.inputs.get(port.name)
        if rule is None or rule.shape is None:
            continue
        pairs = list(zip(dims[port.name], rule.shape, strict=False))
        fits = all(size >= 0 and (isinstance(dim, str) or dim == size) for dim, size in pairs)
        if not fits or len(rule.shape) != len(dims[port.name]):
            raise InputError(
                f"The shape {list(rule.shape)} does not fit the input '{port.name}'.",
                f"The model expects {port.describe()}.",
            )
        for dim, size in pairs:
            if isinstance(dim, str) and sizes.setdefault(dim, size) != size and dim in generation.dims:
                raise InputError(
                    f"The shape of '{port.name}' makes '{dim}' {size}, and dims makes it {sizes[dim]}.",
                    "Give it one size.",
                )
    return sizes


def _twins(dims: dict[str, tuple[Dim, ...]]) -> list[tuple[str, str]]:
    """An unnamed leading dimension is the batch, whatever another input calls it."""
    named = (shape[0] for shape in dims.values() if shape and isinstance(shape[0], str) and shape[0] != "?0")
    return [("?0", name) for name in itertools.islice(named, 1)]


def _spread(sizes: dict[str, int], twins: list[tuple[str, str]]) -> None:
    while pending := [pair for pair in twins if (pair[0] in sizes) != (pair[1] in sizes)]:
        known, other = pending[0] if pending[0][0] in sizes else pending[0][::-1]
        sizes[other] = sizes[known]


def _sum(settings: "list[Dim | None] | list[str]", sizes: dict[str, int]) -> int:
    """The value of a dimension such as `past + 1` or `2*n`, or 0 where a part of it is unknown."""
    total = 0
    for term in settings:
        factors = [factor.strip() for factor in str(term).split("*")]
        if not all(factor.isdecimal() or factor in sizes for factor in factors):
            return 0
        total += math.prod(sizes[factor] if factor in sizes else int(factor) for factor in factors)
    return total


def _decoder_dims(dims: dict[str, tuple[Dim, ...]]) -> tuple[Dim | None, Dim | None, Dim | None]:
    """The lengths of a decoder's new tokens, of its cache, and of the mask that covers both."""
    past = next((shape[-2] for name, shape in dims.items() if _PAST.match(name) and len(shape) > 2), None)
    ids = dims.get("input_ids") or dims.get("decoder_input_ids") or dims.get("inputs_embeds") or ()
    mask = dims.get("decoder_attention_mask") or dims.get("attention_mask")
    if past is None or len(ids) < 2 or not mask:
        return None, None, None
    if isinstance(mask[-1], str) and mask[-1].startswith("?"):
        mask = (*mask[:-1], "?mask")
        dims["decoder_attention_mask" if "decoder_attention_mask" in dims else "attention_mask"] = mask
    return ids[1], past, mask[-1]


def _conv_weight(node: "pb.NodeProto", flow: Flow) -> Shape:
    is_convolution = node.op_type in _CONVOLUTIONS
    return (flow.fixed_shape(operand(node, _CONVOLUTIONS[node.op_type])) or ()) if is_convolution else ()


def _demands(inputs: dict[str, tuple[Dim, ...]], flow: Flow) -> Iterator[tuple[Dim, Dim]]:
    """Pairs of dimensions that the first operators on each input need to be equal."""
    known = dict(inputs)

    def dims_of(name: str) -> tuple[Dim, ...]:
        return known.get(name) or flow.fixed_shape(name) or ()

    for node in flow.nodes:
        if not any(name in known for name in node.input):
            continue
        op, first, second = node.op_type, dims_of(operand(node, 0)), dims_of(operand(node, 1))
        pairs: list[tuple[Dim, Dim]] = []
        if op in _KEEP_SHAPE and first:
            known[node.output[0]] = first
        elif op == "Transpose" and sorted(order := attribute(node, "perm", ())) == list(range(len(first))):
            known[node.output[0]] = tuple(first[axis] for axis in order)
        elif op in _ELEMENTWISE:
            pairs = [pair for pair in zip(first[::-1], second[::-1], strict=False) if 1 not in pair]
            if all(name in known or flow.fixed_shape(name) is not None for name in node.input):
                both = itertools.zip_longest(first[::-1], second[::-1], fillvalue=1)
                known[node.output[0]] = tuple(b if a == 1 else a for a, b in both)[::-1]
        elif op in ("MatMul", "MatMulInteger") and first and second:
            pairs = [(first[-1], second[-2:][0])]
        elif op == "Gemm" and len(first) == len(second) == 2:
            pairs = [(first[not attribute(node, "transA", 0)], second[bool(attribute(node, "transB", 0))])]
        elif op in ("BatchNormalization", "InstanceNormalization") and len(first) > 1 and second:
            pairs = [(first[1], second[0])]
        elif op == "LayerNormalization":
            pairs = list(zip(first[::-1], second[::-1], strict=False))
        elif len(weight := _conv_weight(node, flow)) == len(first) > 2:
            pairs = [(first[1], weight[1] * attribute(node, "group", 1))]
            if side := _patched_side(node, weight, flow):
                pairs += [(dim, side) for dim in first[2:]]
        for pair in pairs:
            yield from (pair, pair[::-1])


def _patched_side(node: "pb.NodeProto", weight: Shape, flow: Flow) -> int:
    """A vision transformer takes only the image that has one patch for each of its positions."""
    if len(weight) != 4 or weight[2] < 4 or attribute(node, "strides", ()) != weight[2:]:
        return 0
    for tensor in flow.model.graph.initializer:
        if (
            len(tensor.dims) == 3
            and tensor.dims[1] > 3
            and (tensor.dims[0], tensor.dims[2]) == (1, weight[0])
        ):
            return math.isqrt(tensor.dims[1]) * weight[2]  # the root drops the class token
    return 0


@dataclass(frozen=True)
class _View:
    """How a value sees an input: the step between its elements, and the least that it needs."""

    stride: int = 1
    least: int = 1


def _window_needs(name: str, flow: Flow) -> _View:
    """The largest stride and window of the convolutions and pools that an input passes through."""
    views = {name: _View()}
    for node in flow.nodes:
        seen = [views[source] for source in node.input if source in views]
        if not seen or node.op_type in ("Shape", "Size"):
            continue
        stride, least = max(view.stride for view in seen), max(view.least for view in seen)
        if node.op_type in _CONVOLUTIONS or node.op_type in _POOLS:
            kernel = max(attribute(node, "kernel_shape", _conv_weight(node, flow)[2:]), default=1)
            span = (kernel - 1) * max(attribute(node, "dilations", ()), default=1)
            padded = any(entry.name == "auto_pad" and entry.s.startswith(b"SAME") for entry in node.attribute)
            pads = 2 * max(attribute(node, "pads", ()), default=0)
            least += 0 if padded else max(0, span - pads) * stride
            stride *= max((1, *attribute(node, "strides", ())))
        elif node.op_type == "SpaceToDepth":
            stride *= max(1, attribute(node, "blocksize", 1))
        elif node.op_type in ("ConvTranspose", "DepthToSpace", "Resize", "Upsample"):
            stride = max(1, stride // 2)
        views.update(dict.fromkeys(node.output, _View(stride, least)))
    return _View(max(view.stride for view in views.values()), max(view.least for view in views.values()))


def _candidates(ports: list[Port], dims: dict[str, tuple[Dim, ...]], flow: Flow) -> dict[str, Iterator[int]]:
    """Sizes for each dimension, best first. Odd lengths reach the tail loops of vectorised kernels."""
    candidates: dict[str, Iterator[int]] = {}
    windowed = any(node.op_type in {*_CONVOLUTIONS, *_POOLS, "SpaceToDepth"} for node in flow.nodes)
    for port in ports:
        free = {dim: axis for axis, dim in reversed(list(enumerate(dims[port.name]))) if isinstance(dim, str)}
        spatial = [dim for dim, axis in free.items() if axis and "batch" not in dim.lower()]
        needs = _window_needs(port.name, flow) if windowed and spatial else _View()
        for dim in free:
            if dim in spatial and needs != _View():
                step = min(needs.stride, _LARGEST_STRIDE.get(len(spatial), 32))
                start = max(2 * step, needs.least + step, 16)
                candidates[dim] = itertools.count(-(-start // step) * step, step)
            else:
                candidates.setdefault(dim, itertools.count(13, 2) if dim in spatial else itertools.count(2))
    return candidates
