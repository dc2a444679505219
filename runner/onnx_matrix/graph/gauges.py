"""Nodes that are added to a model's main graph to show its real shapes and indices."""

from collections.abc import Collection, Iterable

from onnx_matrix.graph.proto import pb
from onnx_matrix.record import Record

_STANDARD = ("", "ai.onnx")
_ALONG_ONE_AXIS = ("Gather", "GatherElements", "Scatter", "ScatterElements")
_ALONG_SEVERAL_AXES = ("GatherND", "ScatterND")
_ANY_OPSET = 13


class Lookup(Record):
    """A node that indexes a tensor, and the added tensors that show how."""

    op: str
    result: str
    data: str
    indices: str
    sizes: str
    """The size of the axis that is indexed, or one for each entry of the indices' last axis."""


def expose_shapes(model: "pb.ModelProto", tensors: Iterable[str]) -> dict[str, str]:
    """Add the shape of each of these tensors to the outputs. Returns that output's name, by the tensor's."""
    if not any(entry.domain in _STANDARD for entry in model.opset_import):
        model.opset_import.add(domain="", version=_ANY_OPSET)
    outputs = {name: f"{name} (its shape)" for name in tensors}
    for name, output in outputs.items():
        model.graph.node.add(op_type="Shape", input=[name], output=[output])
        model.graph.output.add(name=output)
    return outputs


def expose_lookups(model: "pb.ModelProto") -> list[Lookup]:
    """Bring every index into range, and add the indices as they were, and their limits, to the outputs."""
    lookups = wrap_indices(model, {node.output[0] for node in model.graph.node if _is_lookup(node)})
    for lookup in lookups:
        model.graph.output.add(name=lookup.indices)
        model.graph.output.add(name=lookup.sizes)
    return lookups


def wrap_indices(model: "pb.ModelProto", results: Collection[str]) -> list[Lookup]:
    """Bring into range the indices of the nodes that make these tensors. Valid ones keep their meaning."""
    lookups = []
    for position in reversed(range(len(model.graph.node))):
        node = model.graph.node[position]
        if _is_lookup(node) and node.output[0] in results:
            added = _Nodes(node.output[0])
            lookups.append(_wrap(node, added))
            for new in reversed(added.nodes):
                model.graph.node.insert(position, new)
    return lookups[::-1]


def _is_lookup(node: "pb.NodeProto") -> bool:
    is_standard = node.domain in _STANDARD and node.op_type in (*_ALONG_ONE_AXIS, *_ALONG_SEVERAL_AXES)
    return is_standard and len(node.input) > 1 and len(node.output) == 1


class _Nodes:
    """A list of new nodes, whose outputs are named after one tensor."""

    def __init__(self, stem: str) -> None:
        self.nodes: list[pb.NodeProto] = []
        self._stem = stem

    def add(self, op: str, *inputs: str) -> str:
        output = f"{self._stem} (index step {len(self.nodes)})"
        self.nodes.append(pb.NodeProto(op_type=op, input=inputs, output=[output]))
        return output

    def as_int64(self, tensor: str) -> str:
        output = self.add("Cast", tensor)
        self.nodes[-1].attribute.add(name="to", type=pb.AttributeProto.INT, i=pb.TensorProto.INT64)
        return output

    def constant(self, number: int, dims: Iterable[int] = ()) -> str:
        output = self.add("Constant")
        value = pb.TensorProto(data_type=pb.TensorProto.INT64, dims=dims, int64_data=[number])
        self.nodes[-1].attribute.add(name="value", type=pb.AttributeProto.TENSOR, t=value)
        return output


def _wrap(node: "pb.NodeProto", added: _Nodes) -> Lookup:
    """Give the node the remainders of its indices, and put the nodes that compute them in `added`."""
    numbers = {attribute.name: attribute.i for attribute in node.attribute}
    data = node.input[0]
    indices = added.as_int64(node.input[1])
    shape = added.add("Shape", data)
    if node.op_type in _ALONG_ONE_AXIS:
        sizes = added.add("Gather", shape, added.constant(numbers.get("axis", 0)))
    else:
        start = added.constant(numbers.get("batch_dims", 0), dims=[1])
        count = added.add("Gather", added.add("Shape", indices), added.constant(-1, dims=[1]))
        sizes = added.add("Slice", shape, start, added.add("Add", start, count))
    # Mod came only with opset 10.
    multiples = added.add("Mul", added.add("Div", indices, sizes), sizes)
    node.input[1] = added.add("Sub", indices, multiples)
    return Lookup(node.op_type, node.output[0], data, indices, sizes)
