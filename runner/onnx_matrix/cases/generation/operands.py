"""What one operator requires of the values of one of its operands."""

import math
from dataclasses import replace

from onnx_matrix.graph.flow import Flow, attribute, operand
from onnx_matrix.graph.proto import pb
from onnx_matrix.record import Record

POSITIVE = (0.25, 2.0)
_SCALE = (0.01, 0.1)
_UNIT = (-0.9, 0.9)
# The tables are keyed by an operator and the position of an operand.
# Ranges of real numbers in which an operand is valid and well behaved.
_DOMAINS = {
    **{(op, 0): POSITIVE for op in ("Log", "Reciprocal", "ReduceLogSum", "Sqrt")},
    **{(op, 0): _UNIT for op in ("Acos", "Asin", "Atanh")},
    **{("QLinearConv", position): _SCALE for position in (1, 4, 6)},
    **{("QLinearMatMul", position): _SCALE for position in (1, 4, 6)},
    ("Acosh", 0): (1.1, 4.0),
    ("BatchNormalization", 4): POSITIVE,
    ("Bernoulli", 0): (0.1, 0.9),
    ("DequantizeLinear", 1): _SCALE,
    ("Div", 1): POSITIVE,
    ("Dropout", 1): (0.1, 0.5),
    ("GridSample", 1): (-1.0, 1.0),
    ("Mod", 1): POSITIVE,
    ("QuantizeLinear", 1): _SCALE,
}
# Ranges of whole numbers for operands that are counts, axes, switches or steps.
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
_AXES = {("Pad", 3), ("Slice", 3), ("Unsqueeze", 1)}
# Operands whose entries must agree with the shape of the node's first operand.
_SIZES = {("Expand", 1), ("Reshape", 1), ("Resize", 3), ("Split", 1), ("SplitToSequence", 1), ("Squeeze", 1)}
_MAX_ENTRIES = 64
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


class InputConstraint(Record):
    """What the values of a tensor must be for the model to accept them."""

    low: float = -math.inf
    high: float = math.inf
    whole: bool = False
    exactly: tuple[float, ...] = ()
    """The elements themselves, in order."""
    coordinates: tuple[int, ...] = ()
    """The last axis indexes a tensor of this shape."""
    distinct_along: int | None = None
    """Writing twice to one place has no defined result, so indices differ along this axis."""
    words: tuple[str, ...] = ()
    """The strings that the model knows."""

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)


def is_index_or_size(op: str, position: int) -> bool:
    if op in ("Expand", "Reshape"):
        return position > 0
    return (op, position) in _LOOKUPS or (op, position) in _COUNTS


def domain_of(node: "pb.NodeProto", position: int, flow: Flow) -> tuple[float, float] | None:
    """The range of real numbers that an operand must keep to, if there is one."""
    if (node.op_type, position) != ("Pow", 0):
        return _DOMAINS.get((node.op_type, position))
    exponents = flow.numbers(operand(node, 1))
    if exponents and all(exponent >= 0 and float(exponent).is_integer() for exponent in exponents):
        return None
    return POSITIVE


def constraint_on(node: "pb.NodeProto", position: int, flow: Flow, count: int) -> InputConstraint | None:
    """What the node requires of its operand at `position`, which has `count` elements."""
    if domain := domain_of(node, position, flow):
        return InputConstraint(*domain)
    slot = (node.op_type, position)
    data = operand(node, 0)
    if slot in _COUNTS:
        return InputConstraint(*_COUNTS[slot], whole=True)
    if slot in _LOOKUPS:
        table, axis = _LOOKUPS[slot]
        axis = attribute(node, "gather_axis", attribute(node, "axis", axis))
        return _index_below(flow.size(operand(node, table), axis))
    match slot:
        case ("OneHot", 0):
            depth = flow.numbers(operand(node, 1))
            return _index_below(int(depth[0]) if depth else 4)
        case ("Scatter" | "ScatterElements", 1):
            axis = attribute(node, "axis", 0)
            return replace(_index_below(flow.size(data, axis)), distinct_along=axis)
        case ("GatherND" | "ScatterND", 1):
            shape = flow.shape(data) or ()
            sizes = tuple(size or 1 for size in shape[attribute(node, "batch_dims", 0) :])
            return replace(_index_below(min(sizes, default=None)), coordinates=sizes)
        case ("TopK", 1):
            size = flow.size(data, attribute(node, "axis", -1)) or 1
            return InputConstraint(min(2, size), min(5, size), whole=True)
        case ("GRU" | "LSTM" | "RNN", 4):
            return InputConstraint(1, flow.size(data, attribute(node, "layout", 0)) or 1, whole=True)
        case ("ReverseSequence", 1):
            return InputConstraint(1, flow.size(data, attribute(node, "time_axis", 0)) or 1, whole=True)
        case ("Clip", 1):
            return InputConstraint(-1.0, -0.25)
        case ("Clip", 2):
            return InputConstraint(0.25, 1.0)
        case ("CategoryMapper" | "DictVectorizer" | "LabelEncoder" | "OneHotEncoder" | "TfIdfVectorizer", 0):
            return InputConstraint(words=_vocabulary(node))
    return _shape_constraint(node, position, flow, count)


def _index_below(size: int | None) -> InputConstraint:
    """An index into an axis of this size. An unknown size is taken as 2."""
    return InputConstraint(0, max(0, (size or 2) - 1), whole=True)


def _vocabulary(node: "pb.NodeProto") -> tuple[str, ...]:
    words = []
    for entry in node.attribute:
        if "values" not in entry.name:  # those are what the node gives, not what it takes
            words += [text.decode(errors="replace") for text in entry.strings]
    return tuple(words)


def _shape_constraint(node: "pb.NodeProto", position: int, flow: Flow, count: int) -> InputConstraint | None:
    """The constraint on an operand that lists `count` axes, scales or sizes; None for any other."""
    op = node.op_type
    slot = (op, position)
    if slot in _AXES or (op.startswith("Reduce") and position == 1):
        return InputConstraint(0, 0, whole=True, exactly=tuple(range(min(count, _MAX_ENTRIES))))
    if slot in (("Resize", 2), ("Upsample", 1)) or (slot == ("Resize", 1) and len(node.input) == 2):
        scales = (1.0, 1.0, 2.0, 1.5, 2.0)  # batch and channels stay
        return InputConstraint(1, 2, exactly=scales[:count] if count > 2 else ())
    if slot not in _SIZES:
        return None
    shape = flow.shape(operand(node, 0))
    if shape is not None and None not in shape and 0 < count <= _MAX_ENTRIES:
        sizes = _fitting_sizes(node, [size or 0 for size in shape], flow, count)
    elif op == "Reshape":
        sizes = [-1] + [1] * (min(count, _MAX_ENTRIES) - 1)
    else:
        sizes = []
    return InputConstraint(2, 4, whole=True, exactly=tuple(sizes))


def _fitting_sizes(node: "pb.NodeProto", shape: list[int], flow: Flow, count: int) -> list[int]:
    """`count` entries that are valid for a node whose data has this shape, and that change it."""
    match node.op_type:
        case "Reshape":
            backwards = shape[::-1] + [1] * (count - len(shape))
            return [*backwards[: count - 1], math.prod(backwards[count - 1 :])]
        case "Expand":
            padded = [1] * (count - len(shape)) + shape[-count:]
            return [axis + 2 if size == 1 else size for axis, size in enumerate(padded)]
        case "Resize":
            enlarged = shape[:2] + [2 * size + 1 for size in shape[2:]]
            return enlarged[-count:]
        case "Squeeze":
            return [axis for axis, size in enumerate(shape) if size == 1][:count]
        case _:  # the lengths of a split's parts
            total = flow.size(operand(node, 0), attribute(node, "axis", 0)) or 0
            return [(total + part) // count for part in range(count)]
