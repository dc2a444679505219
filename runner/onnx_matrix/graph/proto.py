"""ONNX's message classes, as `pb`, and walks over all that a model holds."""

from collections.abc import Iterator
from types import ModuleType
from typing import TYPE_CHECKING

from onnx_matrix.graph import onnx_modules

if TYPE_CHECKING:
    from onnx import onnx_ml_pb2 as pb
else:
    pb = onnx_modules.load("onnx_ml_pb2")

__all__ = [
    "all_graphs",
    "all_nodes",
    "all_tensors",
    "bodies_of",
    "containers",
    "nested_nodes",
    "pb",
    "shapeless_tensor",
    "weights",
]


def containers() -> ModuleType:
    """The module of SequenceProto, MapProto and OptionalProto."""
    return onnx_modules.load("onnx_data_pb2")


def shapeless_tensor(name: str, element_type: int) -> "pb.ValueInfoProto":
    """The declaration of a tensor of any shape."""
    entry = pb.ValueInfoProto(name=name)
    entry.type.tensor_type.elem_type = element_type
    return entry


def bodies_of(node: "pb.NodeProto") -> Iterator["pb.GraphProto"]:
    """The graphs in a node's attributes, such as the branches of an If."""
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def weights(graph: "pb.GraphProto") -> dict[str, "pb.TensorProto"]:
    """A graph's initializers by name. A sparse one has its type and its dense shape, and no data."""
    by_name = {tensor.name: tensor for tensor in graph.initializer}
    for sparse in graph.sparse_initializer:
        values = sparse.values
        by_name[values.name] = pb.TensorProto(name=values.name, data_type=values.data_type, dims=sparse.dims)
    return by_name


def nested_nodes(node: "pb.NodeProto") -> Iterator["pb.NodeProto"]:
    """The node, and every node in its bodies."""
    yield node
    for body in bodies_of(node):
        for inner in body.node:
            yield from nested_nodes(inner)


def all_nodes(model: "pb.ModelProto") -> Iterator["pb.NodeProto"]:
    """The nodes of the main graph and of every function, at any depth."""
    for nodes in (model.graph.node, *(function.node for function in model.functions)):
        for node in nodes:
            if node.attribute:
                yield from nested_nodes(node)
            else:  # most nodes, and a reduction walks them for each probe
                yield node


def all_graphs(model: "pb.ModelProto") -> Iterator["pb.GraphProto"]:
    yield model.graph
    for node in all_nodes(model):
        yield from bodies_of(node)


def all_tensors(model: "pb.ModelProto") -> Iterator["pb.TensorProto"]:
    """Initializers and tensor attributes, at any depth."""
    graphs = [model.graph]
    attributes = [default for function in model.functions for default in function.attribute_proto]
    for node in all_nodes(model):
        graphs += bodies_of(node)
        attributes += node.attribute
    sparse = [tensor for graph in graphs for tensor in graph.sparse_initializer]
    for attribute in attributes:
        if attribute.HasField("t"):
            yield attribute.t
        yield from attribute.tensors
        if attribute.HasField("sparse_tensor"):
            sparse.append(attribute.sparse_tensor)
        else:
            sparse += attribute.sparse_tensors
    for graph in graphs:
        yield from graph.initializer
    for tensor in sparse:
        yield tensor.values
        yield tensor.indices
