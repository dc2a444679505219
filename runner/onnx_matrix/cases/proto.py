"""ONNX's message classes without `import onnx`, which takes over a second and is seldom needed."""

import importlib.util
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

_lock = threading.Lock()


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
            spec.loader.exec_module(module)
            sys.modules[full_name] = module
        return sys.modules[full_name]


if TYPE_CHECKING:
    from onnx import onnx_ml_pb2 as pb
else:
    pb = _generated("onnx_ml_pb2")

__all__ = ["all_nodes", "all_tensors", "pb", "subgraphs"]


def subgraphs(node: "pb.NodeProto") -> Iterator["pb.GraphProto"]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def nested_nodes(node: "pb.NodeProto") -> Iterator["pb.NodeProto"]:
    """The node, and every node in its subgraphs."""
    yield node
    for graph in subgraphs(node):
        for inner in graph.node:
            yield from nested_nodes(inner)


def all_nodes(model: "pb.ModelProto") -> Iterator["pb.NodeProto"]:
    for nodes in (model.graph.node, *(function.node for function in model.functions)):
        for node in nodes:
            yield from nested_nodes(node)


def all_tensors(model: "pb.ModelProto") -> Iterator["pb.TensorProto"]:
    """Initializers and tensor attributes, at any depth."""
    graphs = [model.graph]
    for node in all_nodes(model):
        graphs += subgraphs(node)
        for attribute in node.attribute:
            if attribute.HasField("t"):
                yield attribute.t
            yield from attribute.tensors
    for graph in graphs:
        yield from graph.initializer
        for sparse in graph.sparse_initializer:
            yield from (sparse.values, sparse.indices)
