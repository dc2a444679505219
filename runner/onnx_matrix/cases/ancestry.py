"""What each output is computed through: which precision, and whether chance or quantisation."""

from onnx_matrix.cases.proto import nested_nodes, pb, subgraphs
from onnx_matrix.values import DTYPES

_RANDOM = {
    "Bernoulli",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
}
# These round an activation to a few bits. Dequantising a constant weight rounds nothing.
_QUANTISING = {
    "DynamicQuantizeLinear",
    "DynamicQuantizeLSTM",
    "DynamicQuantizeMatMul",
    "QAttention",
    "QGemm",
    "QuantizeLinear",
}
_SHAPE_ONLY = {"Shape", "Size"}
# Narrowest first.
_PRECISIONS = ("bfloat16", "float16", "float32", "float64")


def output_traits(model: "pb.ModelProto") -> dict[str, dict[str, object]]:
    """`precision`, `random` and `quantised` for each output, from its own ancestors alone."""
    graph = model.graph
    functions = {(function.domain, function.name): function for function in model.functions}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    # A float type counts where it is computed in. A weight that is only cast up loses nothing.
    stored = {tensor.name: DTYPES.get(tensor.data_type, "") for tensor in graph.initializer}
    stored |= {entry.name: _element_type(entry.type) for entry in graph.input}
    marks: dict[str, frozenset[str]] = {}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute and node.attribute[0].HasField("t"):
            constants[node.output[0]] = node.attribute[0].t
            stored[node.output[0]] = DTYPES.get(node.attribute[0].t.data_type, "")
            continue
        found: set[str] = set()
        for inner in _expanded(node, functions, depth=0) if node.op_type not in _SHAPE_ONLY else ():
            found |= _own_marks(inner, constants)
            for name in inner.input:
                found |= marks.get(name, frozenset())
                if inner.op_type != "Cast":
                    found.add(stored.get(name, ""))
        marks.update(dict.fromkeys(node.output, frozenset(found)))
    traits = {}
    for entry in graph.output:
        found = {*marks.get(entry.name, ()), _element_type(entry.type)}
        precision = next((name for name in _PRECISIONS if name in found), "")
        traits[entry.name] = {
            "precision": precision,
            "random": "random" in found,
            "quantised": "quantised" in found,
        }
    return traits


def _element_type(kind: "pb.TypeProto") -> str:
    tensor = kind.sequence_type.elem_type.tensor_type if kind.HasField("sequence_type") else kind.tensor_type
    return DTYPES.get(tensor.elem_type, "")


def _expanded(
    node: "pb.NodeProto", functions: dict[tuple[str, str], "pb.FunctionProto"], depth: int
) -> list["pb.NodeProto"]:
    nodes = list(nested_nodes(node))
    for caller in list(nodes) if functions and depth < 20 else ():
        if function := functions.get((caller.domain, caller.op_type)):
            nodes += [deep for inner in function.node for deep in _expanded(inner, functions, depth + 1)]
    return nodes


def _own_marks(node: "pb.NodeProto", constants: dict[str, "pb.TensorProto"]) -> set[str]:
    marks = set()
    if node.op_type in _RANDOM or (node.op_type == "Dropout" and _may_train(node, constants)):
        marks.add("random")
    if node.op_type in _QUANTISING or node.op_type.startswith("QLinear"):
        marks.add("quantised")
    for attribute in node.attribute:
        if attribute.name == "to" and node.op_type == "Cast":
            marks.add(DTYPES.get(attribute.i, ""))
    for graph in subgraphs(node):
        marks.update(DTYPES.get(tensor.data_type, "") for tensor in graph.initializer)
    return marks


def _may_train(dropout: "pb.NodeProto", constants: dict[str, "pb.TensorProto"]) -> bool:
    if len(dropout.input) < 3 or not dropout.input[2]:
        return False
    mode = constants.get(dropout.input[2])
    return mode is None or any(mode.raw_data) or any(mode.int32_data)
