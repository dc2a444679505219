"""Rewrites a model, without changing its results, to use a loop, a function or a sequence."""

import onnx
from onnx import TensorProto, helper, numpy_helper

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.tensor import Tensor, as_type, require

_FUNCTION_DOMAIN = "local"
_FIRST_IR_WITH_FUNCTIONS = 8
_FIRST_OPSET_WITH_SEQUENCES = 11


def nested(model: onnx.ModelProto, graph: Builder) -> onnx.ModelProto:
    """Return a copy of the graph's model in which one node is rewritten. It may raise `Rejected`."""
    # Cut off from its quantised operand, a product may become a MatMulNBits, which rounds on purpose.
    operators = {step.operator for step in graph.steps}
    require(not ("DequantizeLinear" in operators and operators & {"MatMul", "Gemm"}), "a product may round")
    step = graph.choice(
        [step for step in graph.steps if len(step.node.output) == 1 and step.operator != "If"]
    )
    result = next(tensor for tensor in graph.results if tensor.name == step.node.output[0])
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    nodes = list(model.graph.node)
    position = nodes.index(step.node)
    inner = copy.graph.node[position]
    inner.output[0] = "inner"
    rewrite = graph.choice([_in_loop, _in_scan, _in_function, _through_list, _through_pieces])
    nodes[position : position + 1] = rewrite(graph, copy, inner, result)
    del copy.graph.node[:]
    copy.graph.node.extend(nodes)
    return copy


def _in_loop(
    graph: Builder, _: onnx.ModelProto, node: onnx.NodeProto, result: Tensor
) -> list[onnx.NodeProto]:
    """Compute the node in each turn of a loop, and take one turn's result."""
    turns = graph.integer(1, 3)
    inputs = [_port("turn", TensorProto.INT64, ()), _port("going", TensorProto.BOOL, ())]
    outputs = [_port("goes_on", TensorProto.BOOL, ()), _port_like("inner", result)]
    body = helper.make_graph(
        [node, helper.make_node("Identity", ["going"], ["goes_on"])], "body", inputs, outputs
    )
    loop = helper.make_node("Loop", ["turns", "begins"], ["stack"], body=body)
    settings = [_constant("turns", turns, "int64"), _constant("begins", True, "bool")]
    return [*settings, loop, *_one_of_stack(graph, turns, result)]


def _in_scan(
    graph: Builder, _: onnx.ModelProto, node: onnx.NodeProto, result: Tensor
) -> list[onnx.NodeProto]:
    """Compute the node in each turn of a scan, and take one turn's result."""
    turns = graph.integer(1, 3)
    body = helper.make_graph(
        [node], "body", [_port("item", TensorProto.FLOAT, ())], [_port_like("inner", result)]
    )
    scan = helper.make_node("Scan", ["items"], ["stack"], body=body, num_scan_inputs=1)
    return [_constant("items", [0] * turns, "float32"), scan, *_one_of_stack(graph, turns, result)]


def _one_of_stack(graph: Builder, count: int, result: Tensor) -> list[onnx.NodeProto]:
    require(result.size, "nothing says which shape a stack of empty tensors has")
    gather = helper.make_node("Gather", ["stack", "index"], [result.name])
    return [_constant("index", graph.integer(0, count - 1), "int64"), gather]


def _in_function(
    _: Builder, model: onnx.ModelProto, node: onnx.NodeProto, result: Tensor
) -> list[onnx.NodeProto]:
    """Move the node into a function of the model, whose call has the node's attributes."""
    require(model.ir_version >= _FIRST_IR_WITH_FUNCTIONS, "the opset is too low")
    operands = [name for name in dict.fromkeys(node.input) if name]
    call = helper.make_node("Layer", operands, [result.name], domain=_FUNCTION_DOMAIN)
    call.attribute.extend(node.attribute)
    body = helper.make_node(node.op_type, node.input, node.output)
    for attribute in node.attribute:
        body.attribute.add(name=attribute.name, type=attribute.type, ref_attr_name=attribute.name)
    names = [attribute.name for attribute in node.attribute]
    function = helper.make_function(
        _FUNCTION_DOMAIN, "Layer", operands, node.output, [body], model.opset_import, names
    )
    model.functions.append(function)
    model.opset_import.append(helper.make_opsetid(_FUNCTION_DOMAIN, 1))
    return [call]


def _through_list(
    graph: Builder, model: onnx.ModelProto, node: onnx.NodeProto, result: Tensor
) -> list[onnx.NodeProto]:
    """Put the node's result in a sequence of other tensors, erase one of those, and take it out again."""
    require(model.opset_import[0].version >= _FIRST_OPSET_WITH_SEQUENCES, "the opset is too low")
    place, erased = graph.permutation(3)[:2]
    read = place - 1 if erased < place else place
    dtype = graph.dtype(("int32", "int64"))
    return [
        node,
        _constant("other", graph.array(result.dtype, result.shape), result.dtype),
        _constant("place", graph.choice([place, place - 2]) if place < 2 else place, dtype),
        _constant("erased", graph.choice([erased, erased - 3]), dtype),
        _constant("read", graph.choice([read, read - 2]), dtype),
        helper.make_node("SequenceConstruct", ["other", "other"], ["others"]),
        helper.make_node("SequenceInsert", ["others", "inner", "place"], ["longer"]),
        helper.make_node("SequenceErase", ["longer", "erased"], ["shorter"]),
        helper.make_node("SequenceAt", ["shorter", "read"], [result.name]),
    ]


def _through_pieces(
    graph: Builder, model: onnx.ModelProto, node: onnx.NodeProto, result: Tensor
) -> list[onnx.NodeProto]:
    """Split the node's result into a sequence, and join that again."""
    require(model.opset_import[0].version >= _FIRST_OPSET_WITH_SEQUENCES, "the opset is too low")
    require(result.size, "nothing says what an empty sequence is joined to")
    axis = graph.axis(result.rank)
    length = result.shape[axis]
    cut = graph.integer(1, length)
    sizes = graph.option(cut, [cut, length - cut] if cut < length else [cut])
    if sizes is None:
        keepdims = graph.integer(0, 1)
        split = helper.make_node("SplitToSequence", ["inner"], ["pieces"], axis=axis, keepdims=keepdims)
        join = helper.make_node(
            "ConcatFromSequence", ["pieces"], [result.name], axis=axis, new_axis=1 - keepdims
        )
        return [node, split, join]
    split = helper.make_node("SplitToSequence", ["inner", "sizes"], ["pieces"], axis=axis)
    join = helper.make_node("ConcatFromSequence", ["pieces"], [result.name], axis=axis)
    return [node, _constant("sizes", sizes, graph.dtype(("int32", "int64"))), split, join]


def _constant(name: str, values: object, dtype: str) -> onnx.NodeProto:
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(as_type(values, dtype)))


def _port(name: str, element_type: int, shape: tuple[int, ...]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type, shape)


def _port_like(name: str, tensor: Tensor) -> onnx.ValueInfoProto:
    return _port(name, helper.np_dtype_to_tensor_dtype(tensor.array.dtype), tensor.shape)
