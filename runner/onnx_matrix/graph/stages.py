"""Splits a model into stages, so that some operators can run on another runtime than the rest."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from onnx_matrix.graph import onnx_modules
from onnx_matrix.graph.index import NodeIndex, in_order
from onnx_matrix.graph.inliner import import_opsets
from onnx_matrix.graph.proto import bodies_of, nested_nodes, pb
from onnx_matrix.record import Record
from onnx_matrix.values import DTYPE_NUMBERS, Value

Nodes = Sequence["pb.NodeProto"]


class Stage(Record):
    """Nodes that run together, on one runtime."""

    nodes: Nodes
    outputs: Sequence[str]
    """What it computes for later stages, and for the model's outputs."""
    is_handed_over: bool


def operator_name(node: "pb.NodeProto") -> str:
    """Return the node's operator, after its domain unless that is ONNX's own."""
    return node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


def operators_in(nodes: Iterable["pb.NodeProto"]) -> set[str]:
    """Return the operators of these nodes, and of those in their bodies."""
    operators: set[str] = set()
    for node in nodes:
        operators.update(map(operator_name, nested_nodes(node)))
    return operators


def flattened(model: "pb.ModelProto") -> "pb.ModelProto":
    """Return the model with its functions inlined, as far as ONNX's inliner can do that."""
    if not model.functions:
        return model
    for function in model.functions:
        import_opsets(model, function)
    extension = onnx_modules.load("onnx_cpp2py_export")
    try:
        return pb.ModelProto.FromString(
            extension.inliner.inline_local_functions(model.SerializeToString(), False)
        )
    except (RuntimeError, ValueError, extension.checker.ValidationError):
        return model


def split(model: "pb.ModelProto", handed_over: Collection[str]) -> list[Stage]:
    """Return the fewest stages, in order, that keep these operators apart from the others.

    An If, Loop or Scan that holds one of them is handed over whole. Constants are in no stage.
    """
    graph = NodeIndex(in_order(model.graph.node))
    model_outputs = [entry.name for entry in model.graph.output]
    # The levels of the nodes that are handed over are the odd ones.
    levels: dict[int, int] = {}
    for number in sorted(graph.ancestors(model_outputs)):
        node = graph.nodes[number]
        if _is_constant(node):
            continue
        level = max((levels.get(parent, 0) for parent in graph.parents[number]), default=0)
        is_handed_over = not operators_in([node]).isdisjoint(handed_over)
        levels[number] = level if level % 2 == is_handed_over else level + 1
    stages = []
    read_later = set(model_outputs)
    for level in sorted(set(levels.values()), reverse=True):
        numbers = [number for number in levels if levels[number] == level]
        nodes = [graph.nodes[number] for number in numbers]
        outputs = [name for name in NodeIndex(nodes).producer if name in read_later]
        stages.append(Stage(nodes, outputs, is_handed_over=level % 2 == 1))
        for number in numbers:
            read_later.update(graph.reads[number])
    return stages[::-1]


def wrappers_in(stages: Sequence[Stage]) -> list["pb.NodeProto"]:
    """Return the nodes with bodies that are handed over."""
    wrappers = []
    for stage in stages:
        if stage.is_handed_over:
            wrappers += [node for node in stage.nodes if any(bodies_of(node))]
    return wrappers


def model_of(
    whole: "pb.ModelProto",
    nodes: Nodes,
    computed: Mapping[str, Sequence[Value]],
    outputs: Iterable["pb.ValueInfoProto"],
) -> "pb.ModelProto":
    """Return a model of these nodes, with the inputs, weights and constants of `whole` that they read.

    `computed` has what earlier stages gave, in each data set. What the nodes read of it becomes an input.
    """
    read = {name for names in NodeIndex(nodes).reads for name in names}
    constants = [node for node in whole.graph.node if _is_constant(node) and node.output[0] in read]
    part = bare_model(whole, [*constants, *nodes], outputs)
    part.graph.initializer.extend(tensor for tensor in whole.graph.initializer if tensor.name in read)
    part.graph.input.extend(entry for entry in whole.graph.input if entry.name in read)
    for name in sorted(read.intersection(computed)):
        part.graph.input.append(declare(name, computed[name]))
    return part


def bare_model(
    whole: "pb.ModelProto", nodes: Nodes, outputs: Iterable["pb.ValueInfoProto"]
) -> "pb.ModelProto":
    """Return a model of these nodes in the opsets of `whole`, with no inputs and no weights."""
    part = pb.ModelProto(ir_version=whole.ir_version, opset_import=whole.opset_import)
    part.graph.name = "stage"
    part.graph.node.extend(nodes)
    part.graph.output.extend(outputs)
    if not operators_in(nodes).isdisjoint(f"{each.domain}.{each.name}" for each in whole.functions):
        part.functions.extend(whole.functions)
    return part


def untyped(names: Iterable[str]) -> list["pb.ValueInfoProto"]:
    """Declare outputs whose types the runtime is to infer."""
    return [pb.ValueInfoProto(name=name) for name in names if name]


def declare(name: str, values: Sequence[Value], with_shape: bool = True) -> "pb.ValueInfoProto":
    """Declare a value by what it is in each data set. A size that varies is left open."""
    entry = pb.ValueInfoProto(name=name)
    _set_type(entry.type, values)
    shapes = [value.shape for value in values if value.kind == "tensor"]
    if with_shape and len(set(map(len, shapes))) == 1:
        declared = entry.type.tensor_type.shape
        declared.SetInParent()
        for sizes in zip(*shapes, strict=True):
            dim = declared.dim.add()
            if len(set(sizes)) == 1:
                dim.dim_value = sizes[0]
    return entry


def _set_type(declared: "pb.TypeProto", values: Sequence[Value]) -> None:
    """Give `declared` the type of these values. Empty containers alone leave it incomplete."""
    first = values[0] if values else Value("none")
    if first.kind == "tensor":
        declared.tensor_type.elem_type = DTYPE_NUMBERS[first.dtype]
    elif first.kind == "sequence":
        members = [item for value in values for item in value.items]
        _set_type(declared.sequence_type.elem_type, members)
    elif first.kind == "map":
        declared.map_type.key_type = DTYPE_NUMBERS[first.items[0].dtype]
        _set_type(declared.map_type.value_type, first.items[1:])


def _is_constant(node: "pb.NodeProto") -> bool:
    return operator_name(node) == "Constant"
