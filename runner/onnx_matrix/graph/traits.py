"""What each output is computed through: which precision, and whether chance or quantisation.

A mark too many loosens a limit or leaves an output unchecked; a mark too few raises a false alarm.
So marks follow the data exactly, also through subgraphs and functions.
"""

from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace

from onnx_matrix.graph.index import in_order
from onnx_matrix.graph.proto import bodies_of, pb, weights
from onnx_matrix.graph.tensors import constant_of, few_numbers
from onnx_matrix.values import DTYPES, bit_width, is_float

_RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform"}
_RANDOM |= {"RandomUniformLike", "Sampling"}
# Where each takes its ratio; the training mode comes next.
_DROPOUTS = {"BiasDropout": 3, "BitmaskBiasDropout": 3, "BitmaskDropout": 1, "Dropout": 1}
# These round an activation to a few bits. Dequantising a constant weight rounds nothing.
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
_ACCURACY_LEVELS = {2: "float16", 3: "bfloat16", 4: "quantised"}  # of MatMulNBits
# Narrowest first.
_PRECISIONS = ("bfloat16", "float16", "float32", "float64")
_PARTS = {"complex64": "float32", "complex128": "float64"}
_DEEPEST = 32


@dataclass(frozen=True)
class _TensorTraits:
    """What is known of one value."""

    dtype: str = ""
    """Empty where it would take type inference to tell."""
    marks: frozenset[str] = frozenset()
    """Float types that it was rounded to, `random`, `random-shape`, `quantised`, and `fed` by an input."""
    zero: bool = False


_Scope = MutableMapping[str, _TensorTraits]
_Attributes = Mapping[str, "pb.AttributeProto"]


def output_traits(
    model: "pb.ModelProto", fed_zero: Mapping[str, bool] | None = None
) -> dict[str, dict[str, object]]:
    """`precision`, `random` and `quantised` for each output. `fed_zero` says which fed inputs are zero."""
    graph, fed = model.graph, fed_zero or {}
    stored = weights(graph)
    inputs = {
        entry.name: _TensorTraits(_element_type(entry.type), frozenset({"fed"}), fed.get(entry.name, False))
        for entry in graph.input
        if entry.name in fed or entry.name not in stored
    }
    walk = _Walk(
        {(function.domain, function.name, function.overload): function for function in model.functions}
    )
    traits = {}
    for entry, trail in zip(graph.output, walk.graph(graph, inputs, {}, {}), strict=True):
        dtype = _element_type(entry.type)
        found = {*trail.marks, _PARTS.get(dtype, dtype)}
        traits[entry.name] = {
            "precision": next((name for name in _PRECISIONS if name in found), ""),
            "random": "random" in found,
            "quantised": "quantised" in found,
        }
    return traits


def _element_type(kind: "pb.TypeProto") -> str:
    while (which := kind.WhichOneof("value")) in ("sequence_type", "optional_type", "map_type"):
        kind = kind.map_type.value_type if which == "map_type" else getattr(kind, which).elem_type
    return DTYPES.get(kind.tensor_type.elem_type, "")


def _stored(tensor: "pb.TensorProto") -> _TensorTraits:
    is_scalar = all(size == 1 for size in tensor.dims)
    return _TensorTraits(DTYPES.get(tensor.data_type, ""), zero=is_scalar and few_numbers(tensor) == (0,))


def _merged(trails: Sequence[_TensorTraits], more: frozenset[str] = frozenset()) -> _TensorTraits:
    dtypes = {trail.dtype for trail in trails}
    return _TensorTraits(
        dtypes.pop() if len(dtypes) == 1 else "", more.union(*(trail.marks for trail in trails))
    )


@dataclass(frozen=True)
class _Walk:
    functions: Mapping[tuple[str, str, str], "pb.FunctionProto"]
    depth: int = 0
    calls: dict[object, list[_TensorTraits]] = field(default_factory=dict)

    def graph(
        self, graph: "pb.GraphProto", inputs: _Scope, outer: _Scope, bound: _Attributes
    ) -> list[_TensorTraits]:
        own = {name: _stored(tensor) for name, tensor in weights(graph).items()} | dict(inputs)
        scope = ChainMap(own, outer) if outer else own
        self._nodes(graph.node, scope, bound)
        return [scope.get(entry.name, _TensorTraits()) for entry in graph.output]

    def _nodes(self, nodes: Sequence["pb.NodeProto"], scope: _Scope, bound: _Attributes) -> None:
        for node in in_order(nodes):
            operands = [scope.get(name, _TensorTraits()) for name in node.input]
            attributes = {
                entry.name: bound[entry.ref_attr_name] if entry.ref_attr_name else entry
                for entry in node.attribute
                if not entry.ref_attr_name or entry.ref_attr_name in bound
            }
            if function := self.functions.get((node.domain, node.op_type, node.overload)):
                results = self._call(function, operands, attributes)
            elif bodies := list(bodies_of(node)):
                results = self._control(node, bodies, operands, scope, bound)
            else:
                results = [_result(node, operands, attributes)] * len(node.output)
            scope.update((name, trail) for name, trail in zip(node.output, results, strict=False) if name)

    def _call(
        self, function: "pb.FunctionProto", operands: list[_TensorTraits], given: _Attributes
    ) -> list[_TensorTraits]:
        spelt = tuple((name, entry.SerializeToString()) for name, entry in given.items())
        key = (function.domain, function.name, function.overload, tuple(operands), spelt)
        if key not in self.calls:
            self.calls[key] = [_merged(operands)] * len(function.output)  # what a recursive call gets
            if self.depth < _DEEPEST:
                scope = dict(zip(function.input, operands, strict=False))
                bound = {entry.name: entry for entry in function.attribute_proto} | dict(given)
                replace(self, depth=self.depth + 1)._nodes(function.node, scope, bound)
                self.calls[key] = [scope.get(name, _TensorTraits()) for name in function.output]
        return self.calls[key]

    def _control(
        self,
        node: "pb.NodeProto",
        bodies: list["pb.GraphProto"],
        operands: list[_TensorTraits],
        scope: _Scope,
        bound: _Attributes,
    ) -> list[_TensorTraits]:
        if node.op_type == "If":
            branches = zip(*(self.graph(body, {}, scope, bound) for body in bodies), strict=False)
            return [_merged(results, _deciding(operands)) for results in branches]
        body = bodies[0]
        names = [entry.name for entry in body.input]
        if node.op_type not in ("Loop", "Scan", "SequenceMap") or len(names) != len(operands):
            everything = dict.fromkeys(names, _merged(operands))
            results = [trail for each in bodies for trail in self.graph(each, everything, scope, bound)]
            own = _result(node, operands, {})
            return [_TensorTraits("", _merged([own, *results]).marks)] * len(node.output)
        # A Loop's body takes the count, the condition and the state, and gives the condition and the state.
        first = int(node.op_type == "Loop")
        scanned = next((entry.i for entry in node.attribute if entry.name == "num_scan_inputs"), 0)
        carried = range(first, 0 if node.op_type == "SequenceMap" else len(names) - scanned)
        state = [replace(trail, zero=False) for trail in operands]
        while True:
            results = self.graph(body, dict(zip(names, state, strict=True)), scope, bound)
            before = list(state)
            for place, result in zip(carried, results, strict=False):
                state[place] = replace(state[place], marks=state[place].marks | result.marks)
            if state == before:
                break
        finals = [state[place] for place in carried] + results[len(carried) :]
        return [_merged([trail], _deciding(state[: 2 * first])) for trail in finals[first:]]


def _deciding(conditions: Sequence[_TensorTraits]) -> frozenset[str]:
    """What a branch or a trip count passes on to the values that it chooses."""
    marks = _merged(conditions).marks.difference(_PRECISIONS)
    return marks | {"random-shape"} if "random" in marks else marks


def _result(node: "pb.NodeProto", operands: list[_TensorTraits], attributes: _Attributes) -> _TensorTraits:
    op, first = node.op_type, operands[0] if operands else _TensorTraits()
    if op == "Constant":
        return next((_stored(constant_of(entry)) for entry in attributes.values()), _TensorTraits())
    named = [DTYPES.get(entry.i, "") for name, entry in attributes.items() if name in _TYPE_ATTRIBUTES]
    if op in _SHAPE_ONLY:
        varies = {"random", "random-shape"} if "random-shape" in first.marks else set()
        return _TensorTraits(
            next(iter(named), first.dtype) if op == "EyeLike" else "int64", frozenset(varies)
        )
    if op in ("Cast", "CastLike"):
        return _cast(first, _TensorTraits(named[0]) if named else operands[-1] if operands else first)
    if op == "ConstantOfShape":
        value = attributes.get("value")
        first = _stored(value.t) if value else _TensorTraits("float32")
    marks = _own_marks(node, operands, attributes)
    discrete = "bool" if op in _COMPARING else "int64" if op in _COUNTING else ""
    for position, trail in enumerate(operands):
        # Rounding that chose an index or a condition leaves no small error in what is made from it.
        chooses = trail.dtype and not is_float(trail.dtype) and not discrete and op not in _QUANTISING
        moved = op in _MOVING and not position
        marks |= trail.marks.difference(_PRECISIONS) if chooses and not moved else trail.marks
        if "random" in trail.marks and position >= _SIZED_BY.get(op, len(operands)):
            marks.add("random-shape")
    if op in _MOVING or op == "ConstantOfShape":
        return _TensorTraits(first.dtype, frozenset(marks), first.zero and op == "Identity")
    # A float type counts where it is computed in. A weight that is only moved and cast up loses nothing.
    computed = [_PARTS.get(dtype, dtype) for dtype in (*named, *(trail.dtype for trail in operands))]
    return _TensorTraits(
        discrete, frozenset(marks.union(dtype for dtype in computed if dtype in _PRECISIONS))
    )


def _cast(given: _TensorTraits, like: _TensorTraits) -> _TensorTraits:
    dtype = like.dtype or next((name for name in _PRECISIONS if name in like.marks), "")
    marks = set(given.marks)
    if given.dtype and not is_float(given.dtype):
        marks.difference_update(_PRECISIONS)
    if dtype in _PRECISIONS and given.dtype not in ("bool", "int8", "uint8", dtype):
        marks.add(dtype)
    elif is_float(dtype) and bit_width(dtype) <= 8 and "fed" in marks:
        marks.add("quantised")
    return _TensorTraits(like.dtype, frozenset(marks), given.zero)


def _own_marks(node: "pb.NodeProto", operands: list[_TensorTraits], attributes: _Attributes) -> set[str]:
    op, marks = node.op_type, set()
    if op in _RANDOM:
        marks.add("random")
    if (at := _DROPOUTS.get(op)) and any(node.input[at + 1 : at + 2]):
        marks.update(() if operands[at].zero or operands[at + 1].zero else ["random"])
    if (op in _QUANTISING or op.startswith(("QLinear", "QOrdered"))) and "fed" in _merged(operands).marks:
        marks.add("quantised")
    if op in _STASHING:
        marks.add(DTYPES.get(attributes["stash_type"].i, "") if "stash_type" in attributes else "float32")
    if op == "MatMulNBits" and "accuracy_level" in attributes:
        marks.add(_ACCURACY_LEVELS.get(attributes["accuracy_level"].i, ""))
    return marks
