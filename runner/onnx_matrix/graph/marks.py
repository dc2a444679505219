"""The marks that one operator leaves on its result: rounding, chance and quantisation."""

from collections.abc import Collection, Mapping, Sequence

from onnx_matrix.graph.proto import pb
from onnx_matrix.graph.tensors import constant_of, few_numbers
from onnx_matrix.record import Record
from onnx_matrix.values import DTYPES, bit_width, is_float

RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform"}
RANDOM |= {"RandomUniformLike", "Sampling"}
# Where each takes its ratio; the training mode comes next.
DROPOUTS = {"BiasDropout": 3, "BitmaskBiasDropout": 3, "BitmaskDropout": 1, "Dropout": 1}
# These round an activation to a few bits. Dequantising a constant weight rounds nothing itself.
_QUANTISING = {"DynamicQuantizeLinear", "DynamicQuantizeLSTM", "DynamicQuantizeMatMul", "QAttention"}
_QUANTISING |= {"QGemm", "QuantizeLinear"}
_MOVING = {"Concat", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Identity", "Reshape"}
_MOVING |= {"Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"}
_COMPARING = {"And", "Equal", "Greater", "GreaterOrEqual", "IsInf", "IsNaN", "Less", "LessOrEqual", "Not"}
_COMPARING |= {"Or", "Xor"}
_COUNTING = {"ArgMax", "ArgMin", "NonMaxSuppression", "NonZero"}
_SHAPE_ONLY = {"EyeLike", "Shape", "Size"}
# The operands whose values, not shapes, decide the result's shape.
_SIZED_BY = {"Compress": 1, "ConstantOfShape": 0, "Expand": 1, "Loop": 0, "NonMaxSuppression": 0}
_SIZED_BY |= {"NonZero": 0, "Pad": 1, "Range": 0, "Reshape": 1, "Slice": 1, "Tile": 1, "Unique": 0}
# These compute in float32 unless told otherwise, whatever they are given.
_STASHING = {"GroupNormalization", "LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"}
_TYPE_ATTRIBUTES = {"dtype", "output_datatype", "output_dtype", "precision", "softmax_precision", "to"}
# Of MatMulNBits. bfloat16's limit would pass a real fault, so level 3 is checked as level 4 is.
_ACCURACY_LEVELS = {2: "float16", 3: "quantised", 4: "quantised"}
# Narrowest first.
PRECISIONS = ("bfloat16", "float16", "float32", "float64")
_COMPLEX_PARTS = {"complex64": "float32", "complex128": "float64"}

Attributes = Mapping[str, "pb.AttributeProto"]


class TensorTraits(Record):
    """What is known of one value."""

    dtype: str = ""
    """Empty where it would take type inference to tell."""
    marks: frozenset[str] = frozenset()
    """Float types that it was rounded to, `random`, `random-shape`, `quantised`, and `fed` by an input."""
    zero: bool = False
    """Whether it is a scalar that is known to be zero."""


UNKNOWN = TensorTraits()


def narrowest_precision(marks: Collection[str]) -> str:
    """The narrowest float type among the marks; empty if there is none."""
    return next((name for name in PRECISIONS if name in marks), "")


def real_type(dtype: str) -> str:
    """The type of a complex number's parts; any other type as it is."""
    return _COMPLEX_PARTS.get(dtype, dtype)


def constant_traits(tensor: "pb.TensorProto") -> TensorTraits:
    is_scalar = all(size == 1 for size in tensor.dims)
    return TensorTraits(DTYPES.get(tensor.data_type, ""), zero=is_scalar and few_numbers(tensor) == (0,))


def merge(values: Sequence[TensorTraits], more_marks: frozenset[str] = frozenset()) -> TensorTraits:
    """The traits of a value that may be any of these: all their marks, and their type if they share one."""
    dtypes = {value.dtype for value in values}
    dtype = dtypes.pop() if len(dtypes) == 1 else ""
    return TensorTraits(dtype, more_marks.union(*(value.marks for value in values)))


def condition_marks(conditions: Sequence[TensorTraits]) -> frozenset[str]:
    """The marks that a branch's condition or a trip count passes on to the values that it chooses."""
    marks = merge(conditions).marks.difference(PRECISIONS)
    return marks | {"random-shape"} if "random" in marks else marks


def result_traits(node: "pb.NodeProto", operands: list[TensorTraits], attributes: Attributes) -> TensorTraits:
    """The traits of a node's outputs, leaving aside any bodies that it has."""
    op = node.op_type
    first = operands[0] if operands else UNKNOWN
    if op == "Constant":
        values = list(attributes.values())
        return constant_traits(constant_of(values[0])) if values else UNKNOWN
    named_types = [DTYPES.get(entry.i, "") for name, entry in attributes.items() if name in _TYPE_ATTRIBUTES]
    if op in _SHAPE_ONLY:
        return _shape_only_traits(op, first, named_types)
    if op in ("Cast", "CastLike"):
        if named_types:
            return _cast_traits(first, TensorTraits(named_types[0]))
        return _cast_traits(first, operands[-1] if operands else UNKNOWN)
    marks = _own_marks(node, operands, attributes) | _inherited_marks(op, operands)
    if op == "ConstantOfShape":
        value = attributes.get("value")
        return TensorTraits(DTYPES.get(value.t.data_type, "") if value else "float32", frozenset(marks))
    if op in _MOVING:
        return TensorTraits(first.dtype, frozenset(marks), first.zero and op == "Identity")
    # A float type counts where it is computed in. A weight that is only moved and cast up loses nothing.
    for dtype in named_types + [operand.dtype for operand in operands]:
        if real_type(dtype) in PRECISIONS:
            marks.add(real_type(dtype))
    return TensorTraits(_discrete_type(op), frozenset(marks))


def _discrete_type(op: str) -> str:
    """The type of a comparison's or a count's result; empty for any other operator."""
    if op in _COMPARING:
        return "bool"
    return "int64" if op in _COUNTING else ""


def _shape_only_traits(op: str, source: TensorTraits, named_types: list[str]) -> TensorTraits:
    marks = frozenset({"random", "random-shape"} if "random-shape" in source.marks else ())
    if op != "EyeLike":
        return TensorTraits("int64", marks)
    return TensorTraits(named_types[0] if named_types else source.dtype, marks)


def _cast_traits(source: TensorTraits, target: TensorTraits) -> TensorTraits:
    dtype = target.dtype or narrowest_precision(target.marks)
    marks = set(source.marks)
    if source.dtype and not is_float(source.dtype):
        marks.difference_update(PRECISIONS)
    if dtype in PRECISIONS and source.dtype not in ("bool", "int8", "uint8", dtype):
        marks.add(dtype)
    elif is_float(dtype) and bit_width(dtype) <= 8 and "fed" in marks:
        marks.add("quantised")
    return TensorTraits(target.dtype, frozenset(marks), source.zero)


def _inherited_marks(op: str, operands: list[TensorTraits]) -> set[str]:
    """The marks that an operator's result takes over from its operands."""
    marks: set[str] = set()
    inherits_all = bool(_discrete_type(op)) or op in _QUANTISING
    for position, operand in enumerate(operands):
        is_discrete = bool(operand.dtype) and not is_float(operand.dtype)
        is_moved = op in _MOVING and position == 0
        if is_discrete and not inherits_all and not is_moved:
            # Rounding that chose an index or a condition leaves no small error in what is made from it.
            marks |= operand.marks.difference(PRECISIONS)
        else:
            marks |= operand.marks
        if "random" in operand.marks and op in _SIZED_BY and position >= _SIZED_BY[op]:
            marks.add("random-shape")
    return marks


def _own_marks(node: "pb.NodeProto", operands: list[TensorTraits], attributes: Attributes) -> set[str]:
    """The marks that the operator itself adds."""
    op = node.op_type
    marks = set()
    if op in RANDOM or (op in DROPOUTS and _may_drop(node, operands)):
        marks.add("random")
    quantises = op in _QUANTISING or op.startswith(("QLinear", "QOrdered"))
    if quantises and "fed" in merge(operands).marks:
        marks.add("quantised")
    if op in _STASHING:
        marks.add(DTYPES.get(attributes["stash_type"].i, "") if "stash_type" in attributes else "float32")
    if op == "MatMulNBits" and "accuracy_level" in attributes:
        marks.add(_ACCURACY_LEVELS.get(attributes["accuracy_level"].i, ""))
    if op == "DequantizeLinear" and "block_size" in attributes and attributes["block_size"].i:
        marks.add("quantised")  # ONNX Runtime makes it and its MatMul a MatMulNBits of level 4
    return marks


def _may_drop(dropout: "pb.NodeProto", operands: list[TensorTraits]) -> bool:
    """Whether a dropout is given a training mode, and neither that nor its ratio is known to be zero."""
    ratio = DROPOUTS[dropout.op_type]
    training_mode = ratio + 1
    if training_mode >= len(dropout.input) or not dropout.input[training_mode]:
        return False
    return not operands[ratio].zero and not operands[training_mode].zero
