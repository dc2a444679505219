"""Copies of a model whose operators compute in float64.

Each result is rounded to float32 again, as the model asks. So a tensor that float32 cannot hold still
overflows, and a Floor or a comparison still sees a float32.
"""

from collections.abc import Collection

from onnx_matrix.graph import onnx_modules, stages
from onnx_matrix.graph.proto import all_graphs, pb, shapeless_tensor
from onnx_matrix.record import Record

_FLOAT32 = pb.TensorProto.FLOAT
_FLOAT64 = pb.TensorProto.DOUBLE
_MARK = "onnx_matrix_wide"

# Their formulas have squares, products or partial sums, which may leave float32's range where the result
# does not. A mean lies among its operands, so it has no such excuse.
MAY_OVERFLOW = {"Conv", "ConvTranspose", "CumSum", "Det", "Einsum", "Gemm", "MatMul", "Sum"}
MAY_OVERFLOW |= {"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceProd", "ReduceSum", "ReduceSumSquare"}
MAY_OVERFLOW |= {"GlobalLpPool", "LpNormalization", "LpPool", "LRN", "MeanVarianceNormalization"}
MAY_OVERFLOW |= {"BatchNormalization", "GroupNormalization", "InstanceNormalization"}
MAY_OVERFLOW |= {"LayerNormalization", "RMSNormalization"}
# Runtimes approximate these, element by element.
APPROXIMATED = {"Celu", "Elu", "Erf", "Exp", "Gelu", "Log", "Mish", "Pow", "Selu", "Sigmoid", "Softplus"}
APPROXIMATED |= {"Acosh", "Asinh", "Atanh", "Cos", "Cosh", "Sin", "Sinh", "Tan", "Tanh"}
# The operators that round more than once. Any other gives the same in float64.
ROUNDING = MAY_OVERFLOW | APPROXIMATED | {"AveragePool", "GlobalAveragePool", "Mean", "ReduceMean"}
ROUNDING |= {"LogSoftmax", "ReduceLogSumExp", "Softmax"}


class Twin(Record):
    """The outputs by which one node is set beside itself in float64."""

    operator: str
    result: str
    wide_result: str
    peaks: tuple[str, ...]
    """The largest magnitude of each float operand."""


class Widener:
    """Makes the copies of one model, whose functions have been inlined."""

    def __init__(self, model: "pb.ModelProto") -> None:
        self._model = model
        self._types = _element_types(model)
        self.examples: dict[str, pb.NodeProto] = {}
        """One node of each operator that can be widened."""
        for graph in all_graphs(model):
            for node in filter(self._can_widen, graph.node):
                self.examples.setdefault(node.op_type, node)

    def probe(self, operator: str) -> "pb.ModelProto":
        """Return a model that a runtime loads only if it has the operator in float64."""
        node = self.examples[operator]
        outputs = stages.untyped(node.output)
        model = stages.bare_model(self._model, self._in_float64(node, node.output[0]), outputs)
        for name in dict.fromkeys(filter(None, node.input)):
            model.graph.input.append(shapeless_tensor(name, self._types.get(name, _FLOAT32)))
        return model

    def widened(self, operators: Collection[str]) -> "pb.ModelProto":
        """Return a copy in which these operators compute in float64, at any depth."""
        copy = self._copy()
        # Inner graphs come first, as rebuilding a list of nodes copies their bodies.
        for graph in reversed(list(all_graphs(copy))):
            nodes = []
            for node in graph.node:
                if node.op_type in operators and self._can_widen(node):
                    nodes += self._in_float64(node, node.output[0])
                else:
                    nodes.append(node)
            graph.ClearField("node")
            graph.node.extend(nodes)
        return copy

    def with_twins(self, operators: Collection[str]) -> tuple["pb.ModelProto", list[Twin]]:
        """Return a copy that also computes each such node of the main graph in float64, beside itself."""
        copy = self._copy()
        twins = []
        exposed = {entry.name for entry in copy.graph.output}
        for node in self._model.graph.node:
            if node.op_type not in operators or not self._can_widen(node):
                continue
            result = node.output[0]
            wide_result = f"{result}/{_MARK}"
            copy.graph.node.extend(self._in_float64(node, wide_result))
            peaks = []
            for place, operand in enumerate(node.input):
                if self._types.get(operand) == _FLOAT32:
                    peaks.append(f"{wide_result}/peak{place}")
                    copy.graph.node.extend(_peak(operand, peaks[-1]))
            for name in (result, wide_result, *peaks):
                if name not in exposed:
                    copy.graph.output.append(shapeless_tensor(name, _FLOAT32))
            twins.append(Twin(node.op_type, result, wide_result, tuple(peaks)))
        return copy, twins

    def _copy(self) -> "pb.ModelProto":
        copy = pb.ModelProto()
        copy.CopyFrom(self._model)
        return copy

    def _can_widen(self, node: "pb.NodeProto") -> bool:
        if stages.operator_name(node) not in ROUNDING or len(node.output) != 1 or not node.input:
            return False
        return self._types.get(node.input[0]) == _FLOAT32

    def _in_float64(self, node: "pb.NodeProto", result: str) -> list["pb.NodeProto"]:
        """Return nodes that compute the node in float64, and give it in float32 as `result`."""
        wide = pb.NodeProto(op_type=node.op_type, attribute=node.attribute)
        wide.output.append(f"{result}/{_MARK}/result")
        casts = []
        for place, operand in enumerate(node.input):
            if self._types.get(operand) == _FLOAT32:
                wide.input.append(f"{result}/{_MARK}/operand{place}")
                casts.append(_cast(operand, wide.input[-1], _FLOAT64))
            else:
                wide.input.append(operand)
        return [*casts, wide, _cast(wide.output[0], result, _FLOAT32)]


def _element_types(model: "pb.ModelProto") -> dict[str, int]:
    """Return the element type of each tensor, as far as ONNX can infer it.

    It knows no contributed operator, so those are taken to give float32. Where that is wrong, the copy does
    not load.
    """
    copy = pb.ModelProto()
    copy.CopyFrom(model)
    for graph in all_graphs(copy):
        declared = {entry.name for entry in (*graph.value_info, *graph.output)}
        for node in graph.node:
            if not node.domain.startswith("ai.onnx") and node.domain:
                graph.value_info.extend(
                    shapeless_tensor(name, _FLOAT32) for name in set(node.output) - declared if name
                )
    inference = onnx_modules.load("onnx_cpp2py_export").shape_inference
    try:
        copy.ParseFromString(inference.infer_shapes(copy.SerializeToString(), False, False, False))
    except inference.InferenceError:
        return {}
    types = {}
    for graph in all_graphs(copy):
        for entry in (*graph.input, *graph.value_info, *graph.output):
            types[entry.name] = entry.type.tensor_type.elem_type
        for tensor in graph.initializer:
            types[tensor.name] = tensor.data_type
    return types


def _cast(source: str, result: str, element_type: int) -> "pb.NodeProto":
    node = pb.NodeProto(op_type="Cast", input=[source], output=[result])
    node.attribute.add(name="to", type=pb.AttributeProto.INT, i=element_type)
    return node


def _peak(source: str, result: str) -> list["pb.NodeProto"]:
    magnitudes = pb.NodeProto(op_type="Abs", input=[source], output=[f"{result}/magnitudes"])
    return [magnitudes, pb.NodeProto(op_type="ReduceMax", input=magnitudes.output, output=[result])]
