"""Nodes that hold other nodes: If, Loop and Scan, and the calls of local functions."""

from collections.abc import Iterable, Iterator, Mapping

from onnx_matrix.graph.proto import bodies_of, pb

Body = pb.GraphProto | pb.FunctionProto
FUNCTION = "function"


def parts_of(node: "pb.NodeProto", model: "pb.ModelProto") -> dict[str, Body]:
    """Return what the node holds: its graphs by their attributes' names, or its function as `FUNCTION`."""
    operator = (node.domain, node.op_type, node.overload)
    for function in model.functions:
        if (function.domain, function.name, function.overload) == operator:
            return {FUNCTION: function}
    return {attribute.name: attribute.g for attribute in node.attribute if attribute.HasField("g")}


def inner_nodes(model: "pb.ModelProto") -> list["pb.NodeProto"]:
    """Return the nodes that the main graph's wrappers hold, each after its wrapper, and a function's once."""
    inner = []
    visited = set()

    def visit(wrapper: "pb.NodeProto") -> None:
        for body in parts_of(wrapper, model).values():
            if isinstance(body, pb.FunctionProto):
                if (body.domain, body.name, body.overload) in visited:
                    continue
                visited.add((body.domain, body.name, body.overload))
            for node in body.node:
                inner.append(node)
                visit(node)

    for node in model.graph.node:
        visit(node)
    return inner


def graphs_in(nodes: Iterable["pb.NodeProto"]) -> Iterator["pb.GraphProto"]:
    """Yield the graphs in these nodes' attributes, at any depth."""
    for node in nodes:
        for body in bodies_of(node):
            yield body
            yield from graphs_in(body.node)


def rename_values(graph: "pb.GraphProto", new_names: Mapping[str, str]) -> None:
    """Rename values wherever the graph, or one inside it, defines, declares or reads them."""
    for scope in (graph, *graphs_in(graph.node)):
        for node in scope.node:
            node.input[:] = [new_names.get(name, name) for name in node.input]
            node.output[:] = [new_names.get(name, name) for name in node.output]
        for entry in (*scope.input, *scope.output, *scope.value_info):
            entry.name = new_names.get(entry.name, entry.name)
        for tensor in (*scope.initializer, *(sparse.values for sparse in scope.sparse_initializer)):
            tensor.name = new_names.get(tensor.name, tensor.name)
