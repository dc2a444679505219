"""Remembers where each node lies in the user's model, while the model is taken apart.

The place is written in the node's `doc_string`, which follows it through every copy, cut and file.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import msgspec

from onnx_matrix.diagnosis.findings import Enclosure, Node
from onnx_matrix.graph.index import NodeIndex
from onnx_matrix.graph.proto import all_graphs, all_nodes, pb
from onnx_matrix.graph.wrappers import parts_of
from onnx_matrix.record import Record


class _Place(Record):
    name: str
    position: int
    inside: tuple[Enclosure, ...] = ()
    """Filled in when the node's wrapper is entered, since a function lies inside each of its calls."""


def mark(model: "pb.ModelProto", main_nodes: Sequence[Node]) -> None:
    """Mark every node of a submodel. `main_nodes` are the records of its main graph's nodes."""
    for node, record in zip(model.graph.node, main_nodes, strict=True):
        _write(node, _Place(record.name, record.position))
    lists = [function.node for function in model.functions]
    lists += [graph.node for graph in all_graphs(model)][1:]
    for nodes in lists:
        for position, node in enumerate(nodes):
            _write(node, _Place(node.name, position))


def unmark(model: "pb.ModelProto") -> None:
    for node in all_nodes(model):
        node.ClearField("doc_string")


def enter(
    wrapper: "pb.NodeProto", part: str, nodes: Iterable["pb.NodeProto"], iteration: int | None = None
) -> None:
    """Mark these nodes as lying in that part of the wrapper."""
    place = _read(wrapper)
    inside = (*place.inside, Enclosure(place.name, wrapper.op_type, place.position, part, iteration))
    for node in nodes:
        if node.doc_string:
            _write(node, replace(_read(node), inside=inside))


def describe(nodes: Iterable["pb.NodeProto"]) -> tuple[Node, ...]:
    """Return the nodes as a reduction records them. One with no mark is not the user's, and is left out."""
    index = NodeIndex(node for node in nodes if node.doc_string)
    records = []
    for node, inputs in zip(index.nodes, index.reads, strict=True):
        place = _read(node)
        outputs = tuple(name for name in node.output if name)
        records.append(Node(place.name, node.op_type, place.position, tuple(inputs), outputs, place.inside))
    return tuple(records)


def describe_inner(model: "pb.ModelProto") -> tuple[Node, ...]:
    """Return the nodes that the model's wrappers hold. A function's are placed in its first call."""
    records: list[Node] = []
    visited = set()

    def visit(wrapper: "pb.NodeProto") -> None:
        for part, body in parts_of(wrapper, model).items():
            if isinstance(body, pb.FunctionProto):
                if (body.domain, body.name, body.overload) in visited:
                    continue
                visited.add((body.domain, body.name, body.overload))
            enter(wrapper, part, body.node)
            records.extend(describe(body.node))
            for node in body.node:
                visit(node)

    for node in model.graph.node:
        visit(node)
    return tuple(records)


def _read(node: "pb.NodeProto") -> _Place:
    return msgspec.json.decode(node.doc_string, type=_Place)


def _write(node: "pb.NodeProto", place: _Place) -> None:
    node.doc_string = msgspec.json.encode(place).decode()
