"""What the operators that an input reaches need of its values."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from onnx_matrix.graph.flow import Flow, attribute, operand
from onnx_matrix.graph.proto import pb

# Operators that pass values on unchanged, and from which operands (none listed means all).
_MOVES: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("Cast", "CastLike", "Clip", "Compress", "Expand", "Flatten", "Gather"), (0,)),
    **dict.fromkeys(("GatherElements", "GatherND", "Identity", "Pad", "ReduceMax", "ReduceMin"), (0,)),
    **dict.fromkeys(("Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"), (0,)),
    **dict.fromkeys(("Concat", "Max", "Min"), ()),
    "Where": (1, 2),
}
_KEEP_SIGN = {"Add", "AveragePool", "CumSum", "Div", "GlobalAveragePool", "MaxPool", "Mean", "Mul"}
_KEEP_SIGN |= {"ReduceMean", "ReduceProd", "ReduceSum", "Sum"}
_POSITIVE, _SCALE, _UNIT = (0.25, 2.0), (0.01, 0.1), (-0.9, 0.9)
_DOMAINS = {
    **{(op, 0): _POSITIVE for op in ("Log", "Reciprocal", "ReduceLogSum", "Sqrt")},
    **{(op, 0): _UNIT for op in ("Acos", "Asin", "Atanh")},
    **{("QLinearConv", position): _SCALE for position in (1, 4, 6)},
    **{("QLinearMatMul", position): _SCALE for position in (1, 4, 6)},
    ("Acosh", 0): (1.1, 4.0),
    ("BatchNormalization", 4): _POSITIVE,
    ("Bernoulli", 0): (0.1, 0.9),
    ("DequantizeLinear", 1): _SCALE,
    ("Div", 1): _POSITIVE,
    ("Dropout", 1): (0.1, 0.5),
    ("GridSample", 1): (-1.0, 1.0),
    ("Mod", 1): _POSITIVE,
    ("QuantizeLinear", 1): _SCALE,
}
_COUNTS = {
    **{(f"{name}Window", 0): (8, 16) for name in ("Blackman", "Hamming", "Hann")},
    ("BitShift", 1): (0, 7),
    ("ConstantOfShape", 0): (2, 5),
    ("CumProd", 1): (0, 0),
    ("CumSum", 1): (0, 0),
    ("Dropout", 2): (0, 0),
    ("Loop", 0): (2, 4),
    ("Loop", 1): (1, 1),
    ("OneHot", 1): (4, 8),
    ("Pad", 1): (0, 1),
    ("Range", 0): (0, 2),
    ("Range", 1): (6, 12),
    ("Range", 2): (1, 2),
    ("MaxUnpool", 1): (0, 1),
    ("SequenceAt", 1): (0, 1),
    ("SequenceErase", 1): (0, 1),
    ("SequenceInsert", 2): (0, 1),
    ("Slice", 1): (0, 0),
    ("Slice", 2): (2, 4),
    ("Slice", 4): (1, 1),
    ("TensorScatter", 2): (0, 0),
    ("Tile", 1): (1, 3),
    ("Trilu", 1): (-1, 1),
}
_SPLITS = (("Split", 1), ("SplitToSequence", 1))
# The operand that holds indices: its table's operand, and the axis where no attribute names one.
_LOOKUPS = {
    ("EmbedLayerNormalization", 0): (2, 0),
    ("EmbedLayerNormalization", 1): (4, 0),
    ("EmbedLayerNormalization", 8): (3, 0),
    ("ArrayFeatureExtractor", 1): (0, -1),
    ("Gather", 1): (0, 0),
    ("GatherBlockQuantized", 1): (0, 0),
    ("GatherElements", 1): (0, 0),
    ("NegativeLogLikelihoodLoss", 1): (0, 1),
    ("QEmbedLayerNormalization", 0): (2, 0),
    ("QEmbedLayerNormalization", 1): (4, 0),
    ("RoiAlign", 2): (0, 0),
    ("RotaryEmbedding", 3): (1, 0),
    ("SoftmaxCrossEntropyLoss", 1): (0, 1),
}


@dataclass(frozen=True)
class InputConstraint:
    low: float = -math.inf
    high: float = math.inf
    whole: bool = False
    exactly: tuple[float, ...] = ()
    coordinates: tuple[int, ...] = ()
    """The last axis indexes a tensor of this shape."""
    distinct_along: int | None = None
    """Writing twice to one place has no defined result, so indices differ along this axis."""
    words: tuple[str, ...] = ()


def need_of(name: str, flow: Flow) -> InputConstraint:
    """All that is asked of an input. Of two needs that conflict, the nearer wins."""
    need = InputConstraint()
    for found in _needs(name, flow):
        low, high = max(need.low, found.low), min(need.high, found.high)
        if low <= high:
            need = InputConstraint(
                low,
                high,
                need.whole or found.whole,
                need.exactly or found.exactly,
                need.coordinates or found.coordinates,
                found.distinct_along if need.distinct_along is None else need.distinct_along,
                need.words or found.words,
            )
    return need


def steers(name: str, flow: Flow) -> bool:
    """Whether an input decides indices or sizes, by whatever arithmetic."""
    reached = {name}
    for node in flow.nodes:
        for position in (position for position, source in enumerate(node.input) if source in reached):
            slot = (node.op_type, position)
            if slot in _LOOKUPS or slot in _COUNTS or (position and node.op_type in ("Expand", "Reshape")):
                return True
            if node.op_type not in ("Shape", "Size"):
                reached.update(node.output)
    return False


def _needs(name: str, flow: Flow) -> Iterator[InputConstraint]:
    # Each value that the input flows into, with the constant added so far; None if only the sign is kept.
    queue: list[tuple[str, float | None]] = [(name, 0.0)]
    seen = {name}
    count = math.prod(flow.input_shapes[name])
    for value, offset in queue:
        for node, position in flow.consumers[value]:
            domain = _domain(node, position, flow)
            if offset is None:
                if domain == _POSITIVE:
                    yield InputConstraint(*domain)
            elif need := InputConstraint(*domain) if domain else _operand_need(node, position, flow, count):
                whole_operand = math.prod(flow.fixed_shape(value) or (count,)) == count
                need = need if whole_operand else replace(need, exactly=(), coordinates=())
                shift = min(offset, 0) if domain == _POSITIVE else offset
                low = max(need.low - shift, 0) if need.whole and need.low >= 0 and shift else need.low - shift
                yield replace(need, low=low, high=need.high - shift)
            for output, onward in _onward(node, position, offset, flow):
                if output not in seen:
                    seen.add(output)
                    queue.append((output, onward))


def _onward(
    node: "pb.NodeProto", position: int, offset: float | None, flow: Flow
) -> list[tuple[str, float | None]]:
    op = node.op_type
    if op in _MOVES and position in (_MOVES[op] or (position,)):
        return [(output, offset) for output in node.output]
    other = flow.numbers(operand(node, 1 - position)) if position < 2 else None
    shifts = op == "Add" or (op, position) == ("Sub", 0)
    if shifts and offset is not None and other and len(set(other)) == 1 and math.isfinite(other[0]):
        return [(node.output[0], offset + (other[0] if op == "Add" else -other[0]))]
    squares = op == "Mul" and len(set(node.input)) == 1
    return [(node.output[0], None)] if op in _KEEP_SIGN and not squares else []


def _domain(node: "pb.NodeProto", position: int, flow: Flow) -> tuple[float, float] | None:
    if (node.op_type, position) == ("Pow", 0):
        exponents = flow.numbers(operand(node, 1))
        return None if exponents and all(e >= 0 and float(e).is_integer() for e in exponents) else _POSITIVE
    return _DOMAINS.get((node.op_type, position))


def _operand_need(node: "pb.NodeProto", position: int, flow: Flow, count: int) -> InputConstraint | None:
    slot, data = (node.op_type, position), operand(node, 0)
    if slot in _COUNTS:
        return InputConstraint(*_COUNTS[slot], whole=True)
    if slot in _LOOKUPS:
        table, axis = _LOOKUPS[slot]
        axis = attribute(node, "gather_axis", attribute(node, "axis", axis))
        return _index(flow.size(operand(node, table), axis))
    match slot:
        case ("OneHot", 0):
            return _index(int((flow.numbers(operand(node, 1)) or (4,))[0]))
        case ("Scatter" | "ScatterElements", 1):
            axis = attribute(node, "axis", 0)
            return replace(_index(flow.size(data, axis)), distinct_along=axis)
        case ("GatherND" | "ScatterND", 1):
            sizes = tuple(size or 1 for size in flow.shape(data) or ())[attribute(node, "batch_dims", 0) :]
            return replace(_index(min(sizes, default=None)), coordinates=sizes)
        case ("TopK", 1):
            size = flow.size(data, attribute(node, "axis", -1)) or 1
            return InputConstraint(min(2, size), min(5, size), whole=True)
        case ("GRU" | "LSTM" | "RNN", 4):
            return InputConstraint(1, flow.size(data, attribute(node, "layout", 0)) or 1, whole=True)
        case ("ReverseSequence", 1):
            return InputConstraint(1, flow.size(data, attribute(node, "time_axis", 0)) or 1, whole=True)
        case ("Clip", 1 | 2):
            return InputConstraint(-1.0, -0.25) if position == 1 else InputConstraint(0.25, 1.0)
        case ("CategoryMapper" | "DictVectorizer" | "LabelEncoder" | "OneHotEncoder" | "TfIdfVectorizer", 0):
            known = [text for entry in node.attribute for text in entry.strings if "values" not in entry.name]
            return InputConstraint(words=tuple(text.decode(errors="replace") for text in known))
    return _shape_need(node, position, flow, count) if position else None


def _index(size: int | None) -> InputConstraint:
    return InputConstraint(0, max(0, (size or 2) - 1), whole=True)


def _shape_need(node: "pb.NodeProto", position: int, flow: Flow, count: int) -> InputConstraint | None:
    """For an operand that is a shape, or a list of axes, of `count` entries."""
    op, slot = node.op_type, (node.op_type, position)
    if slot in (("Slice", 3), ("Pad", 3), ("Unsqueeze", 1)) or (op.startswith("Reduce") and position == 1):
        return InputConstraint(0, 0, whole=True, exactly=tuple(range(min(count, 64))))
    if slot in (("Resize", 2), ("Upsample", 1)) or (slot == ("Resize", 1) and len(node.input) == 2):
        return InputConstraint(
            1, 2, exactly=((1.0, 1.0) if count > 2 else ()) + (2.0, 1.5, 2.0)[: max(count - 2, 0)]
        )
    if slot not in (("Expand", 1), ("Reshape", 1), ("Resize", 3), ("Squeeze", 1), *_SPLITS):
        return None
    known = flow.shape(operand(node, 0))
    if known is None or None in known or not 0 < count <= 64:
        return InputConstraint(
            2, 4, whole=True, exactly=(-1, *[1] * min(count - 1, 63)) if op == "Reshape" else ()
        )
    shape = [size or 0 for size in known]
    if op == "Reshape":
        sizes = shape[::-1] + [1] * (count - len(shape))
        sizes = [*sizes[: count - 1], math.prod(sizes[count - 1 :])]
    elif op == "Expand":
        sizes = [axis + 2 if size == 1 else size for axis, size in enumerate(([1] * count + shape)[-count:])]
    elif op == "Resize":
        sizes = [size if axis < 2 else 2 * size + 1 for axis, size in enumerate(shape)][-count:]
    elif slot in _SPLITS:
        total = flow.size(operand(node, 0), attribute(node, "axis", 0)) or 0
        sizes = [(total + part) // count for part in range(count)]
    else:
        sizes = [axis for axis, size in enumerate(shape) if size == 1][:count]
    return InputConstraint(2, 4, whole=True, exactly=tuple(sizes))
