"""Tells whether a node is the same in two copies of a model."""

from collections.abc import Mapping
from typing import NamedTuple

from onnx_matrix.graph import external_data
from onnx_matrix.graph.index import NodeIndex
from onnx_matrix.graph.proto import pb
from onnx_matrix.graph.tensors import blob_of


class Copy(NamedTuple):
    graph: NodeIndex
    constants: Mapping[str, "pb.TensorProto"]
    fed: set[str]
    """The tensors that depend on the model's inputs."""


def is_edited(output: str, copy: Copy, original: Copy) -> bool:
    """Whether the node that gives `output` is new, or has other attributes, operands or constants."""
    return not _are_alike(output, copy, output, original)


def _are_alike(name: str, copy: Copy, original_name: str, original: Copy) -> bool:
    """Whether two tensors are equal constants, or come from equal nodes that have equal constants."""
    if name in copy.constants and original_name in original.constants:
        return _may_be_equal(copy.constants[name], original.constants[original_name])
    if name not in copy.graph.producer or original_name not in original.graph.producer:
        return not name and not original_name  # an omitted operand
    node = copy.graph.nodes[copy.graph.producer[name]]
    other = original.graph.nodes[original.graph.producer[original_name]]
    if _outline(node) != _outline(other):
        return False
    for operand, other_operand in zip(node.input, other.input, strict=True):
        if operand in copy.fed:
            is_alike = operand == other_operand
        else:
            is_alike = _are_alike(operand, copy, other_operand, original)
        if not is_alike:
            return False
    return True


def _outline(node: "pb.NodeProto") -> object:
    # An accuracy level says what a kernel may do, and not what the node means.
    attributes = {entry.name: entry for entry in node.attribute if entry.name != "accuracy_level"}
    return node.op_type, len(node.input), attributes


def _may_be_equal(first: "pb.TensorProto", second: "pb.TensorProto") -> bool:
    """Whether nothing shows two constants to differ. External data is not read."""
    if (first.data_type, first.dims) != (second.data_type, second.dims):
        return False
    if external_data.is_external(first) or external_data.is_external(second):
        return True
    try:
        return blob_of(first) == blob_of(second)
    except (KeyError, ValueError):  # it is sparse, or of a type that we do not know
        return True
