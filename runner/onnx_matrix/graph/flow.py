"""A model's graph as generation reads it: who uses each value, and what is constant."""

from collections import defaultdict
from typing import Any

from onnx_matrix.cases.models import port
from onnx_matrix.graph.proto import all_graphs, in_order, nested_nodes, pb, weights
from onnx_matrix.graph.tensors import constant_of, few_numbers

Shape = tuple[int, ...]
_SAME_SHAPE = {"Cast", "DequantizeLinear", "Identity", "QuantizeLinear"}
_WEIGHT_ABOVE = 1024


def attribute(node: "pb.NodeProto", name: str, default: Any) -> Any:
    """An attribute that is an integer or a list of them."""
    for entry in node.attribute:
        if entry.name == name:
            return entry.i if entry.type == pb.AttributeProto.INT else tuple(entry.ints)
    return default


def operand(node: "pb.NodeProto", position: int) -> str:
    return node.input[position] if position < len(node.input) else ""


class Flow:
    """Subgraphs are read as part of the main graph, whose values they use by name."""

    def __init__(self, model: "pb.ModelProto") -> None:
        self.model = _inlined(model) if model.functions else model
        ordered = in_order(self.model.graph.node)
        self.nodes = [inner for node in ordered for inner in nested_nodes(node) if inner.output]
        self.consumers: dict[str, list[tuple[pb.NodeProto, int]]] = defaultdict(list)
        self._producers = {name: node for node in self.nodes for name in node.output}
        self._constants: dict[str, pb.TensorProto] = {}
        for graph in all_graphs(self.model):
            self._constants |= weights(graph)
        for node in self.nodes:
            for position, name in enumerate(node.input):
                self.consumers[name].append((node, position))
            if node.op_type == "Constant" and node.attribute:
                self._constants[node.output[0]] = constant_of(node.attribute[0])
        self.input_shapes: dict[str, Shape] = {}
        self._inferred: dict[str, tuple[int | None, ...]] | None = None

    def numbers(self, name: str) -> tuple[float, ...] | None:
        return few_numbers(self._constants[name]) if name in self._constants else None

    def fixed_shape(self, name: str) -> Shape | None:
        """The shape of a weight or an input, perhaps behind casts."""
        for _ in range(8):
            if name in self.input_shapes:
                return self.input_shapes[name]
            if name in self._constants:
                return tuple(self._constants[name].dims)
            producer = self._producers.get(name)
            if producer is None or producer.op_type not in _SAME_SHAPE:
                break
            name = operand(producer, 0)
        return None

    def shape(self, name: str) -> tuple[int | None, ...] | None:
        """The shape of any value, once `input_shapes` is set. Slow for a computed one."""
        if (fixed := self.fixed_shape(name)) is not None:
            return fixed
        if self._inferred is None:
            self._inferred = _inferred(self.model, self.input_shapes)
        return self._inferred.get(name)

    def size(self, name: str, axis: int) -> int | None:
        shape = self.shape(name)
        return shape[axis] if shape and -len(shape) <= axis < len(shape) else None


def _inlined(model: "pb.ModelProto") -> "pb.ModelProto":
    import onnx.inliner

    try:
        return onnx.inliner.inline_local_functions(model)
    except Exception:  # a model that onnx dislikes is for the runtimes to judge
        return model


def _inferred(model: "pb.ModelProto", inputs: dict[str, Shape]) -> dict[str, tuple[int | None, ...]]:
    from onnx import helper, shape_inference

    light = pb.ModelProto(ir_version=model.ir_version, opset_import=model.opset_import)
    light.graph.node.extend(in_order(model.graph.node))
    light.graph.output.extend(model.graph.output)
    for entry in model.graph.input:
        if entry.name in inputs and entry.type.HasField("tensor_type"):
            kind = entry.type.tensor_type.elem_type
            light.graph.input.append(helper.make_tensor_value_info(entry.name, kind, inputs[entry.name]))
    for tensor in model.graph.initializer:
        if tensor.name in inputs:
            continue
        if tensor.external_data or tensor.ByteSize() > _WEIGHT_ABOVE:
            declared = helper.make_tensor_value_info(tensor.name, tensor.data_type, list(tensor.dims))
            light.graph.input.append(declared)
        else:
            light.graph.initializer.append(tensor)
    for sparse in model.graph.sparse_initializer:
        values = sparse.values
        light.graph.input.append(helper.make_tensor_value_info(values.name, values.data_type, sparse.dims))
    try:
        light = shape_inference.infer_shapes(light, data_prop=True)
    except Exception:  # as in _inlined
        light = pb.ModelProto()
    shapes: dict[str, tuple[int | None, ...]] = {}
    for graph in (*all_graphs(model), *all_graphs(light)):
        for entry in (*graph.value_info, *graph.output):
            if (shape := port(entry).shape) is not None:
                shapes[entry.name] = tuple(size if isinstance(size, int) else None for size in shape)
    return shapes
