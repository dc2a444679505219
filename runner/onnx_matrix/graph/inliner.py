"""Puts the body of one If, Loop, Scan or function call in the place of that node.

onnx's inliner does only functions, takes every call at once, and renames every value. Here a value keeps the
name that the user knows unless that name is taken.
"""

from collections.abc import Sequence

from onnx_matrix.graph.index import NodeIndex
from onnx_matrix.graph.proto import nested_nodes, pb, weights
from onnx_matrix.graph.wrappers import graphs_in, rename_values


def function_as_graph(function: "pb.FunctionProto", call: "pb.NodeProto") -> "pb.GraphProto":
    """Return the function's body, with the call's attributes, or else the defaults, for its references."""
    graph = pb.GraphProto(node=function.node)
    graph.input.extend(pb.ValueInfoProto(name=name) for name in function.input)
    graph.output.extend(pb.ValueInfoProto(name=name) for name in function.output)
    given = {attribute.name: attribute for attribute in (*function.attribute_proto, *call.attribute)}
    for outer in graph.node:
        for node in list(nested_nodes(outer)):
            _bind_attributes(node, given)
    return graph


def _bind_attributes(node: "pb.NodeProto", given: dict[str, "pb.AttributeProto"]) -> None:
    """Replace each reference to an attribute of the function. One that was not given is left out."""
    for number, attribute in reversed(list(enumerate(node.attribute))):
        if attribute.ref_attr_name in given:
            name = attribute.name
            attribute.CopyFrom(given[attribute.ref_attr_name])
            attribute.name = name
        elif attribute.ref_attr_name:
            del node.attribute[number]


def import_opsets(model: "pb.ModelProto", function: "pb.FunctionProto") -> None:
    """Have the model import the domains that so far only the function does."""
    imported = {entry.domain for entry in model.opset_import}
    model.opset_import.extend(entry for entry in function.opset_import if entry.domain not in imported)


def inline(graph: "pb.GraphProto", position: int, body: "pb.GraphProto", connected: bool) -> None:
    """Replace the graph's node at `position` by `body`, whose values are renamed in the process.

    If `connected`, the body reads the node's inputs and makes its outputs, as a branch or a function does.
    Otherwise the caller must declare the body's inputs and outputs, as for one iteration of a loop.
    """
    wrapper = graph.node[position]
    captured = set(NodeIndex([wrapper]).reads[0]) - set(wrapper.input)
    outer = pb.NodeProto(input=wrapper.input, output=wrapper.output, doc_string=wrapper.doc_string)
    del graph.node[position]
    _rename_what_is_taken(body, graph, captured)
    if connected:
        _connect(body, outer)
    for offset, node in enumerate(body.node):
        graph.node.insert(position + offset, node)
    graph.initializer.extend(body.initializer)
    graph.sparse_initializer.extend(body.sparse_initializer)
    graph.value_info.extend(body.value_info)


def _rename_what_is_taken(body: "pb.GraphProto", graph: "pb.GraphProto", captured: set[str]) -> None:
    """Give new names to the body's values and nodes whose names the graph uses too."""
    taken = _defined_in(graph)
    for entry in (*graph.output, *graph.value_info):
        taken.add(entry.name)
    for node in graph.node:
        taken.update(node.input)
    own = _defined_in(body)
    clashing = sorted((own & taken) - captured)
    taken |= own
    rename_values(body, {name: _unused_name(name, taken) for name in clashing})
    node_names = {node.name for node in graph.node}
    for node in body.node:
        if node.name:
            node.name = _unused_name(node.name, node_names)


def _connect(body: "pb.GraphProto", wrapper: "pb.NodeProto") -> None:
    """Have the body read the wrapper's inputs and make its outputs."""
    operands = _padded(wrapper.input, len(body.input))
    new_names = {entry.name: operand for entry, operand in zip(body.input, operands, strict=False)}
    produced = NodeIndex(body.node).producer
    copies = []
    for entry, result in zip(body.output, wrapper.output, strict=False):
        if result and entry.name in produced and entry.name not in new_names:
            new_names[entry.name] = result
        elif result:
            copies.append((new_names.get(entry.name, entry.name), result))
    rename_values(body, new_names)
    for source, result in copies:
        body.node.add(op_type="Identity", input=[source], output=[result], doc_string=wrapper.doc_string)


def _padded(names: Sequence[str], length: int) -> list[str]:
    """Return the names, with an empty one for each optional input that is left out at the end."""
    return [*names, *[""] * (length - len(names))]


def _defined_in(graph: "pb.GraphProto") -> set[str]:
    names: set[str] = set()
    for scope in (graph, *graphs_in(graph.node)):
        names.update(entry.name for entry in scope.input)
        names.update(weights(scope))
        names.update(NodeIndex(scope.node).producer)
    return names


def _unused_name(name: str, taken: set[str]) -> str:
    """Return the name, with a number after it if it is taken, and add the result to `taken`."""
    unused = name
    number = 1
    while unused in taken:
        number += 1
        unused = f"{name}_{number}"
    taken.add(unused)
    return unused
