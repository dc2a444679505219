"""ONNX's message classes without `import onnx`, which takes over a second and is seldom needed."""

import builtins
import importlib.util
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

_lock = threading.Lock()


def _import_sparing_onnx(name: str, *rest: Any) -> Any:
    """One generated module names another with `from onnx import ...`."""
    return SimpleNamespace(onnx_ml_pb2=pb) if name == "onnx" else __import__(name, *rest)


def _generated(name: str) -> ModuleType:
    """Load one of onnx's generated modules alone. A later `import onnx` finds it and uses the same."""
    full_name = f"onnx.{name}"
    with _lock:
        if full_name not in sys.modules:
            package = importlib.util.find_spec("onnx")
            assert package and package.origin
            spec = importlib.util.spec_from_file_location(
                full_name, Path(package.origin).with_name(f"{name}.py")
            )
            assert spec and spec.loader
            module = importlib.util.module_from_spec(spec)
            vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import_sparing_onnx}
            spec.loader.exec_module(module)
            sys.modules[full_name] = module
        return sys.modules[full_name]


if TYPE_CHECKING:
    from onnx import onnx_ml_pb2 as pb
else:
    pb = _generated("onnx_ml_pb2")

__all__ = [
    "all_graphs",
    "all_nodes",
    "all_tensors",
    "bodies_of",
    "containers",
    "nested_nodes",
    "pb",
    "weights",
]


def containers() -> ModuleType:
    """The module of SequenceProto, MapProto and OptionalProto."""
    return _generated("onnx_data_pb2")


def bodies_of(node: "pb.NodeProto") -> Iterator["pb.GraphProto"]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def weights(graph: "pb.GraphProto") -> dict[str, "pb.TensorProto"]:
    """A graph's initializers by name. A sparse one has its type and its dense shape, and no data."""
    found = {tensor.name: tensor for tensor in graph.initializer}
    for sparse in graph.sparse_initializer:
        values = sparse.values
        found[values.name] = pb.TensorProto(name=values.name, data_type=values.data_type, dims=sparse.dims)
    return found


def nested_nodes(node: "pb.NodeProto") -> Iterator["pb.NodeProto"]:
    """The node, and every node in its subgraphs."""
    yield node
    for graph in bodies_of(node):
        for inner in graph.node:
            yield from nested_nodes(inner)


def all_nodes(model: "pb.ModelProto") -> Iterator["pb.NodeProto"]:
    for nodes in (model.graph.node, *(function.node for function in model.functions)):
        for node in nodes:
            yield from nested_nodes(node)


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
        sparse += (
            [attribute.sparse_tensor] if attribute.HasField("sparse_tensor") else attribute.sparse_tensors
        )
    for graph in graphs:
        yield from graph.initializer
    for tensor in sparse:
        yield from (tensor.values, tensor.indices)
