"""What flows through a model, as far as it is known without a run: constants and shapes."""

from typing import Any

from onnx_matrix.graph.index import NodeIndex, in_order
from onnx_matrix.graph.ports import port_of
from onnx_matrix.graph.proto import all_graphs, nested_nodes, pb, weights
from onnx_matrix.graph.tensors import constant_of, few_numbers

Shape = tuple[int, ...]
PartialShape = tuple[int | None, ...]
_SAME_SHAPE = {"Cast", "DequantizeLinear", "Identity", "QuantizeLinear"}
_MAX_CASTS = 8
# Shape inference needs the values of small constants only.
_MAX_CONSTANT_BYTES = 1024


def attribute(node: "pb.NodeProto", name: str, default: Any) -> Any:
    """The value of an attribute that is an integer or a list of them."""
    for entry in node.attribute:
        if entry.name == name:
            return entry.i if entry.type == pb.AttributeProto.INT else tuple(entry.ints)
    return default


def operand(node: "pb.NodeProto", position: int) -> str:
    """The name of a node's input; empty where it is left out."""
    return node.input[position] if position < len(node.input) else ""


class Flow(NodeIndex):
    """A model's nodes in one flat list: functions are inlined, and a body's nodes follow their owner."""

    def __init__(self, model: "pb.ModelProto") -> None:
        self.model = _inline_functions(model) if model.functions else model
        nodes = []
        for outer in in_order(self.model.graph.node):
            nodes += [node for node in nested_nodes(outer) if node.output]
        super().__init__(nodes)
        self._constants: dict[str, pb.TensorProto] = {}
        for graph in all_graphs(self.model):
            self._constants |= weights(graph)
        for node in self.nodes:
            if node.op_type == "Constant" and node.attribute:
                self._constants[node.output[0]] = constant_of(node.attribute[0])
        self.input_shapes: dict[str, Shape] = {}
        self._inferred_shapes: dict[str, PartialShape] | None = None

    def constant(self, name: str) -> "pb.TensorProto | None":
        """The weight or the Constant of this name; None for any other value."""
        return self._constants.get(name)

    def numbers(self, name: str) -> tuple[float, ...] | None:
        """The elements of a small constant; None for any other value."""
        return few_numbers(self._constants[name]) if name in self._constants else None

    def fixed_shape(self, name: str) -> Shape | None:
        """The shape of a weight or an input, perhaps behind casts."""
        for _ in range(_MAX_CASTS):
            if name in self.input_shapes:
                return self.input_shapes[name]
            if name in self._constants:
                return tuple(self._constants[name].dims)
            if name not in self.producer:
                break
            producer = self.nodes[self.producer[name]]
            if producer.op_type not in _SAME_SHAPE:
                break
            name = operand(producer, 0)
        return None

    def shape(self, name: str) -> PartialShape | None:
        """The shape of any value, once `input_shapes` is set. Slow for a computed one."""
        if (fixed := self.fixed_shape(name)) is not None:
            return fixed
        if self._inferred_shapes is None:
            self._inferred_shapes = _infer_shapes(self.model, self.input_shapes)
        return self._inferred_shapes.get(name)

    def size(self, name: str, axis: int) -> int | None:
        shape = self.shape(name)
        return shape[axis] if shape and -len(shape) <= axis < len(shape) else None


def _inline_functions(model: "pb.ModelProto") -> "pb.ModelProto":
    import onnx.inliner

    try:
        return onnx.inliner.inline_local_functions(model)
    except Exception:  # a model that onnx dislikes is for the runtimes to judge
        return model


def _infer_shapes(model: "pb.ModelProto", inputs: dict[str, Shape]) -> dict[str, PartialShape]:
    """The shapes that the model declares, overruled by those that onnx infers from `inputs`."""
    from onnx import shape_inference

    light = without_large_weights(model, inputs)
    try:
        inferred = shape_inference.infer_shapes(light, data_prop=True)
    except Exception:  # a model that onnx dislikes is for the runtimes to judge
        inferred = pb.ModelProto()
    shapes: dict[str, PartialShape] = {}
    for graph in (*all_graphs(model), *all_graphs(inferred)):
        for entry in (*graph.value_info, *graph.output):
            if (shape := port_of(entry).shape) is not None:
                shapes[entry.name] = tuple(size if isinstance(size, int) else None for size in shape)
    return shapes


def without_large_weights(model: "pb.ModelProto", inputs: dict[str, Shape]) -> "pb.ModelProto":
    """A copy whose inputs have the given shapes, and whose large weights are inputs too."""
    from onnx.helper import make_tensor_value_info

    light = pb.ModelProto(ir_version=model.ir_version, opset_import=model.opset_import)
    light.graph.node.extend(in_order(model.graph.node))
    light.graph.output.extend(model.graph.output)
    for entry in model.graph.input:
        if entry.name in inputs and entry.type.HasField("tensor_type"):
            element_type = entry.type.tensor_type.elem_type
            light.graph.input.append(make_tensor_value_info(entry.name, element_type, inputs[entry.name]))
    for tensor in model.graph.initializer:
        if tensor.name in inputs:
            continue
        if tensor.external_data or tensor.ByteSize() > _MAX_CONSTANT_BYTES:
            light.graph.input.append(make_tensor_value_info(tensor.name, tensor.data_type, list(tensor.dims)))
        else:
            light.graph.initializer.append(tensor)
    for sparse in model.graph.sparse_initializer:
        values = sparse.values
        light.graph.input.append(make_tensor_value_info(values.name, values.data_type, sparse.dims))
    return light
