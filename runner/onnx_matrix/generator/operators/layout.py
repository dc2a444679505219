"""Operators that rearrange, cut, join or pad tensors."""

import math

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.operators.entry import (
    COMMON,
    MATRICES,
    WITH_AXES,
    WITH_BYTES,
    Entry,
    axis_of,
    plain,
    second_operand,
    setting,
    values_for,
    with_length,
)
from onnx_matrix.generator.sample import TYPES
from onnx_matrix.generator.tensor import Tensor, require

_BEYOND_ANY_AXIS = (100, 2**31 - 1, 2**63 - 1)


def _transpose(graph: Builder, operator: str, x: Tensor) -> None:
    graph.node(operator, x, perm=graph.maybe(graph.permutation(x.rank), 0.85) if x.rank else None)


def _reshape(graph: Builder, operator: str, x: Tensor) -> None:
    lengths = graph.random.sample(x.shape, x.rank) if graph.chance(0.5) else list(x.shape)
    if len(lengths) > 1 and graph.chance(0.6):
        start = graph.integer(0, len(lengths) - 2)
        lengths[start : start + 2] = [lengths[start] * lengths[start + 1]]
    if graph.chance(0.3):
        lengths.insert(graph.integer(0, len(lengths)), 1)
    allowzero = graph.option(0, 1) if graph.opset >= 14 else None
    if not x.size:
        allowzero = None if lengths == list(x.shape) else 1
    elif lengths and graph.chance(0.4):
        lengths[graph.axis(len(lengths))] = -1
    if not allowzero:
        for axis, length in enumerate(x.shape[: len(lengths)]):
            if lengths[axis] == length and graph.chance(0.3):
                lengths[axis] = 0
    graph.node(operator, x, setting(graph, lengths), allowzero=allowzero)


def _flatten(graph: Builder, operator: str, x: Tensor) -> None:
    graph.node(operator, x, axis=graph.integer(-x.rank if graph.opset >= 11 else 0, x.rank))


def _squeeze(graph: Builder, operator: str, x: Tensor) -> None:
    graph.need_opset(11)
    axes = [axis for axis in graph.axes(x.rank) if x.shape[axis] == 1]
    graph.node(operator, x, axes=axes or None)


def _unsqueeze(graph: Builder, operator: str, x: Tensor) -> None:
    graph.need_opset(11)
    count = graph.integer(1, 2)
    rank = x.rank + count
    axes = [graph.choice([axis, axis - rank]) for axis in graph.permutation(rank)[:count]]
    graph.node(operator, x, axes=axes)


def _expand(graph: Builder, operator: str, x: Tensor) -> None:
    shape = [graph.choice([0, 1, 2, 2, 3, 3, 4, 9]) if length == 1 else length for length in x.shape]
    graph.node(operator, x, setting(graph, graph.partner(tuple(shape))))


def _tile(graph: Builder, operator: str, x: Tensor) -> None:
    graph.node(operator, x, setting(graph, [graph.choice([1] * 9 + [2, 2, 2, 3, 3, 0]) for _ in x.shape]))


def _concat(graph: Builder, operator: str, x: Tensor) -> None:
    axis = axis_of(graph, x)
    operands = [x]
    for _ in range(graph.choice([0, 1, 1, 1, 2, 3])):
        shape = with_length(x.shape, axis, graph.choice([0, 1, 2, x.shape[axis], x.shape[axis]]))
        operands.append(second_operand(graph, operator, x, shape))
    graph.random.shuffle(operands)
    graph.node(operator, *operands, axis=axis)


def _split(graph: Builder, operator: str, x: Tensor) -> None:
    axis = axis_of(graph, x)
    length = x.shape[axis]
    count = graph.integer(1, 3)
    if graph.chance(0.6):
        cuts = [0, *sorted(graph.integer(0, length) for _ in range(count - 1)), length]
        sizes = [cuts[part + 1] - cuts[part] for part in range(count)]
        graph.nodes(operator, count, x, axis=axis, split=sizes)
    elif graph.opset >= 18:
        require(math.ceil(length / count) * (count - 1) < length, "nothing is left for the last part")
        graph.nodes(operator, count, x, axis=axis, num_outputs=count)
    else:
        require(length % count == 0)
        graph.nodes(operator, count, x, axis=axis)


def _slice(graph: Builder, operator: str, x: Tensor) -> None:
    if graph.opset < 11:
        axis = axis_of(graph, x)
        start, end = (graph.integer(-x.shape[axis], x.shape[axis] + 1) for _ in range(2))
        graph.node(operator, x, starts=[start], ends=[end], axes=[axis])
        return
    dtype = graph.dtype(("int32", "int64"))
    far = _BEYOND_ANY_AXIS if dtype == "int64" else _BEYOND_ANY_AXIS[:2]
    has_axes = graph.chance(0.8)
    axes = graph.axes(x.rank) if has_axes else list(range(x.rank))
    has_steps = graph.chance(0.7)
    starts, ends, steps = [], [], []
    for axis in axes:
        length = x.shape[axis]
        step = graph.choice([1, 1, 2, 3, -1, -1, -2]) if has_steps and length else 1
        first, last = sorted(graph.integer(0, length) for _ in range(2))
        low = graph.choice([first, first - length - 1, 0, -graph.choice(far)])
        high = graph.choice([last, length, -1, graph.choice(far)])
        starts.append(low if step > 0 else high)
        ends.append(high if step > 0 else low)
        steps.append(step)
    settings = {"starts": starts, "ends": ends, "axes": has_axes and axes, "steps": has_steps and steps}
    given = {name: graph.parameter(values, dtype, fed=0.04) for name, values in settings.items() if values}
    graph.node(operator, x, **given)


def _pad(graph: Builder, operator: str, x: Tensor) -> None:
    mode = graph.option("constant", "edge", "reflect", *(["wrap"] if graph.opset >= 19 else []))
    is_constant = mode in (None, "constant")
    require(x.size or is_constant, "there is nothing to pad with")
    axes = graph.axes(x.rank) if graph.opset >= 18 and graph.chance(0.4) else None
    lengths = [x.shape[axis] for axis in axes or range(x.rank)]
    pads = []
    for length in lengths * 2:
        # The specification does not say how cropping combines with the other modes.
        least = -min(1, length // 2) if is_constant else 0
        most = length - 1 if mode == "reflect" else 3
        pads.append(graph.integer(least, min(most, 3)) if graph.chance(0.5) else 0)
    if graph.opset < 11:
        graph.node(operator, x, pads=pads, mode=mode, value=graph.option(0.0, 1.5))
        return
    value = graph.parameter(values_for(graph, operator, x.dtype, ())) if graph.chance(0.5) else None
    given_axes = setting(graph, axes) if axes else None
    graph.node(operator, x, setting(graph, pads), value, given_axes, mode=mode)


def _center_crop_pad(graph: Builder, operator: str, x: Tensor) -> None:
    axes = graph.maybe(graph.axes(x.rank))
    lengths = [max(1, x.shape[axis] + graph.integer(-3, 3)) for axis in axes or range(x.rank)]
    dtype = "int32" if graph.chance(0.1) else "int64"
    graph.node(operator, x, setting(graph, lengths, [dtype]), axes=axes)


def _blocks(graph: Builder, operator: str, x: Tensor) -> None:
    size = graph.choice([1, 2, 2, 2, 3])
    to_space = operator == "DepthToSpace"
    multiples = (1, size * size, 1, 1) if to_space else (1, 1, size, size)
    shape = zip(x.shape, multiples, strict=True)
    repeats = [multiple // math.gcd(length, multiple) for length, multiple in shape]
    if max(repeats) > 1:
        grown = [length * repeat for length, repeat in zip(x.shape, repeats, strict=True)]
        x = graph.operand(x.dtype, grown)
    mode = graph.option("DCR", "CRD") if to_space and graph.opset >= 11 else None
    graph.node(operator, x, blocksize=size, mode=mode)


def _trilu(graph: Builder, operator: str, x: Tensor) -> None:
    k = graph.maybe(graph.choice([0, 1, -1, 2, -2, 7, -7]), 0.7)
    graph.node(operator, x, k=k, upper=graph.option(0, 1))


def _reverse_sequence(graph: Builder, operator: str, x: Tensor) -> None:
    batch, time = graph.permutation(2)
    lengths = graph.parameter(graph.array("int64", [x.shape[batch]], 1, x.shape[time]))
    graph.node(operator, x, lengths, batch_axis=batch, time_axis=time)


def _shape(graph: Builder, operator: str, x: Tensor) -> None:
    if graph.opset < 15:
        graph.node(operator, x)
        return
    start, end = (graph.maybe(graph.integer(-x.rank - 1, x.rank + 1)) for _ in range(2))
    graph.node(operator, x, start=start, end=end)


ENTRIES = {
    "CenterCropPad": Entry(_center_crop_pad, COMMON, WITH_AXES, takes_empty=False),
    "Concat": Entry(_concat, TYPES, WITH_AXES, weight=2),
    "DepthToSpace": Entry(_blocks, ("float32", "float64", "uint8"), (4,)),
    "Expand": Entry(_expand, TYPES, weight=2),
    "Flatten": Entry(_flatten, TYPES),
    "Pad": Entry(_pad, (*WITH_BYTES, "bool"), WITH_AXES, weight=4),
    "Reshape": Entry(_reshape, TYPES, weight=3),
    "ReverseSequence": Entry(_reverse_sequence, TYPES, MATRICES, takes_empty=False),
    "Shape": Entry(_shape, TYPES),
    "Size": Entry(plain, COMMON),
    "Slice": Entry(_slice, TYPES, WITH_AXES, weight=3),
    "SpaceToDepth": Entry(_blocks, ("float32", "float64"), (4,)),
    "Split": Entry(_split, TYPES, WITH_AXES, weight=2),
    "Squeeze": Entry(_squeeze, TYPES, WITH_AXES),
    "Tile": Entry(_tile, TYPES, WITH_AXES, weight=2),
    "Transpose": Entry(_transpose, TYPES, weight=4),
    "Trilu": Entry(_trilu, (*COMMON, "bool"), MATRICES),
    "Unsqueeze": Entry(_unsqueeze, TYPES),
}
