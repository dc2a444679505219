"""Removes nodes from the bodies of wrappers. What read a removed node reads one of its operands instead.

The result may be no valid model, as where the node changed a type. Running it tells.
"""

from collections.abc import Collection

from onnx_matrix.graph.index import NodeIndex, in_order
from onnx_matrix.graph.proto import all_graphs, all_nodes, bodies_of, pb, weights
from onnx_matrix.graph.wrappers import Body, graphs_in, inner_nodes

# The operator of a node that is being removed. Each of its outputs is the input in the same position.
_REMOVED = ""
# How many of an operator's first inputs steer it, and hold no data.
_STEERING_INPUTS = {"If": 1, "Loop": 2, "Where": 1}


def removable(model: "pb.ModelProto") -> list[int]:
    """Return the inner nodes that have an operand to stand in for them, by their place in `inner_nodes`."""
    return [number for number, node in enumerate(inner_nodes(model)) if _data_read_by(node)]


def without(model: "pb.ModelProto", removed: Collection[int]) -> "pb.ModelProto":
    """Return a copy without these of the `removable` nodes, and without the inner nodes left unused."""
    copy = pb.ModelProto()
    copy.CopyFrom(model)
    constants = _constants(copy)
    for number, node in enumerate(inner_nodes(copy)):
        if number in removed:
            _mark_removed(node, constants)
    for node in copy.graph.node:
        for body in bodies_of(node):
            _close_gaps(body)
    for function in copy.functions:
        _close_gaps(function)
    del copy.graph.value_info[:]
    return copy


def forget_shapes(model: "pb.ModelProto") -> None:
    """Drop the shapes that bodies declare for their inputs and outputs, which a removal can make untrue."""
    for graph in list(all_graphs(model))[1:]:
        for entry in (*graph.input, *graph.output):
            if entry.type.HasField("tensor_type"):
                entry.type.tensor_type.ClearField("shape")


def _data_read_by(node: "pb.NodeProto") -> list[str]:
    steering = node.input[: _STEERING_INPUTS.get(node.op_type, 0)]
    return [name for name in NodeIndex([node]).reads[0] if name not in steering]


def _constants(model: "pb.ModelProto") -> set[str]:
    names: set[str] = set()
    for graph in all_graphs(model):
        names.update(weights(graph))
    for node in all_nodes(model):
        if node.op_type == "Constant":
            names.update(node.output)
    return names


def _mark_removed(node: "pb.NodeProto", constants: set[str]) -> None:
    """Give each output a stand-in: the operands in turn, and a constant only if there is nothing else."""
    operands = _data_read_by(node)
    operands = [name for name in operands if name not in constants] or operands
    node.input[:] = [operands[number % len(operands)] for number in range(len(node.output))]
    node.op_type = _REMOVED
    node.ClearField("attribute")


def _close_gaps(body: Body) -> None:
    """Take the marked nodes out of a body and of those inside it, and then whatever is unused."""
    stand_ins: dict[str, str] = {}
    nodes = []
    for node in in_order(list(body.node)):
        for inner in bodies_of(node):
            _close_gaps(inner)
        _read_instead(node, stand_ins)
        if node.op_type == _REMOVED:
            stand_ins.update(pair for pair in zip(node.output, node.input, strict=True) if pair[0])
        else:
            nodes.append(node)
    outputs = _connect_outputs(body, nodes, stand_ins)
    index = NodeIndex(nodes)
    used = sorted(index.ancestors(outputs))
    _keep_only(body, [nodes[number] for number in used], outputs)


def _read_instead(node: "pb.NodeProto", stand_ins: dict[str, str]) -> None:
    readers = [node]
    for graph in graphs_in([node]):
        readers += graph.node
    for reader in readers:
        reader.input[:] = [stand_ins.get(name, name) for name in reader.input]


def _connect_outputs(body: Body, nodes: list["pb.NodeProto"], stand_ins: dict[str, str]) -> list[str]:
    """Return the body's outputs with stand-ins put in. Each needs a node of its own, so some are copied."""
    outputs = _output_names(body)
    produced = NodeIndex(nodes).producer
    for number, name in enumerate(outputs):
        if name not in stand_ins:
            continue
        if stand_ins[name] in produced and stand_ins[name] not in outputs:
            outputs[number] = stand_ins[name]
        else:
            nodes.append(pb.NodeProto(op_type="Identity", input=[stand_ins[name]], output=[name]))
    return outputs


def _output_names(body: Body) -> list[str]:
    if isinstance(body, pb.FunctionProto):
        return list(body.output)
    return [entry.name for entry in body.output]


def _keep_only(body: Body, nodes: list["pb.NodeProto"], outputs: list[str]) -> None:
    """Give the body these nodes and outputs, and drop the weights that they do not use."""
    kept = pb.GraphProto(node=nodes)
    del body.node[:]
    body.node.extend(kept.node)
    del body.value_info[:]
    if isinstance(body, pb.FunctionProto):
        body.output[:] = outputs
        return
    for entry, name in zip(body.output, outputs, strict=True):
        entry.name = name
    used = set(outputs).union(*NodeIndex(body.node).reads)
    kept.initializer.extend(tensor for tensor in body.initializer if tensor.name in used)
    del body.initializer[:]
    body.initializer.extend(kept.initializer)
