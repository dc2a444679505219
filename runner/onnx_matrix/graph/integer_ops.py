"""Operators on quantised tensors: where each has its scales, and what it computes in floats.

The operators of the domain com.microsoft follow ONNX Runtime's ContribOperators.md.
"""

from collections.abc import Iterable
from typing import NamedTuple

from onnx_matrix.graph.proto import pb

_DOMAINS = ("", "ai.onnx", "com.microsoft")
_UNARY = ("QLinearAveragePool", "QLinearGlobalAveragePool", "QLinearLeakyRelu", "QLinearSigmoid")
_BINARY = ("QLinearAdd", "QLinearConv", "QLinearMatMul", "QLinearMul")
# The position of the result's scale among the operands. Its zero point comes next.
_RESULT_SCALE = {"QGemm": 7, "QLinearConcat": 0, "QLinearSoftmax": 3, "QLinearWhere": 7, "QuantizeLinear": 1}
_RESULT_SCALE |= dict.fromkeys(_UNARY, 3) | dict.fromkeys(_BINARY, 6)
# The positions of the quantised operands. Each is followed by its scale and its zero point.
_OPERANDS = {"DequantizeLinear": (0,), "QGemm": (0, 3), "QLinearSoftmax": (0,), "QLinearWhere": (1, 4)}
_OPERANDS |= dict.fromkeys(_UNARY, (0,)) | dict.fromkeys(_BINARY, (0, 3))
_NOT_IN_FLOAT_FORM = ("channels_last", "opset")


class Quantised(NamedTuple):
    """The names of a tensor, its scale and its zero point. An omitted zero point is empty."""

    tensor: str
    scale: str
    zero_point: str


def quantised_result(node: "pb.NodeProto") -> Quantised | None:
    """Return what the node rounds to a scale that it is given, if anything."""
    position = _RESULT_SCALE.get(node.op_type)
    if position is None or node.domain not in _DOMAINS or not _operand(node, position):
        return None
    return Quantised(node.output[0], node.input[position], _operand(node, position + 1))


def quantised_operands(node: "pb.NodeProto") -> list[Quantised]:
    """Return the operands that the node is given with a scale."""
    positions: Iterable[int] = _OPERANDS.get(node.op_type, ())
    if node.op_type == "QLinearConcat":
        positions = range(2, len(node.input), 3)
    return [Quantised(node.input[at], _operand(node, at + 1), _operand(node, at + 2)) for at in positions]


def has_float_form(node: "pb.NodeProto") -> bool:
    """Whether `in_floats` can rewrite the node."""
    if node.domain not in _DOMAINS or _attribute(node, "channels_last").i:
        return False
    return node.op_type in _WRITERS


def in_floats(nodes: Iterable["pb.NodeProto"]) -> list["pb.NodeProto"]:
    """Return the nodes with each integer operator spelled out in floats, and then rounded if it rounds.

    This shows each value before it is rounded. It also avoids the products of 8-bit integers, which
    saturate on some CPUs whatever the runtime.
    """
    rewritten = []
    for node in nodes:
        if has_float_form(node):
            rewritten += _FloatForm(node).write()
        else:
            rewritten.append(node)
    return rewritten


def make_node(op: str, inputs: Iterable[str], output: str, **integers: int) -> "pb.NodeProto":
    """Return a node with one output and attributes that are integers."""
    node = pb.NodeProto(op_type=op, input=inputs, output=[output])
    for name, value in integers.items():
        node.attribute.add(name=name, type=pb.AttributeProto.INT, i=value)
    return node


def _operand(node: "pb.NodeProto", position: int) -> str:
    return node.input[position] if position < len(node.input) else ""


def _attribute(node: "pb.NodeProto", name: str) -> "pb.AttributeProto":
    return next((entry for entry in node.attribute if entry.name == name), pb.AttributeProto())


class _FloatForm:
    """Writes the nodes that stand for one integer operator. Each method returns the name of its result."""

    def __init__(self, node: "pb.NodeProto") -> None:
        self._node = node
        self._nodes: list[pb.NodeProto] = []

    def write(self) -> list["pb.NodeProto"]:
        value = _WRITERS[self._node.op_type](self)
        if result := quantised_result(self._node):
            operands = [name for name in (value, result.scale, result.zero_point) if name]
            self._add("QuantizeLinear", *operands)
        self._nodes[-1].output[0] = self._node.output[0]
        return self._nodes

    def plain(self) -> str:
        values = [self._real(operand) for operand in quantised_operands(self._node)]
        if self._node.op_type == "QLinearWhere":
            values.insert(0, self._node.input[0])
        return self._add_with_attributes(self._node.op_type.removeprefix("QLinear"), *values)

    def conv(self) -> str:
        data, weight = quantised_operands(self._node)
        values = [self._real(data), self._real_by_first_axis(weight)]
        if bias := _operand(self._node, 8):
            values.append(self._bias(bias, data, weight))
        return self._add_with_attributes("Conv", *values)

    def gemm(self) -> str:
        data, weight = quantised_operands(self._node)
        left = self._real(data)
        if _attribute(self._node, "transA").i:
            left = self._add("Transpose", left)
        if _attribute(self._node, "transB").i:
            weight = weight._replace(tensor=self._add("Transpose", weight.tensor))
        value = self._add("MatMul", left, self._real(weight))
        if bias := _operand(self._node, 6):
            value = self._add("Add", value, self._bias(bias, data, weight))
        alpha = _attribute(self._node, "alpha")
        if not alpha.name:
            return value
        factor = self._add("Constant")
        tensor = pb.TensorProto(data_type=pb.TensorProto.FLOAT, float_data=[alpha.f])
        self._nodes[-1].attribute.add(name="value", type=pb.AttributeProto.TENSOR, t=tensor)
        return self._add("Mul", value, factor)

    def integer_matmul(self) -> str:
        left, right = self._node.input[:2]
        left = self._centred(left, _operand(self._node, 2), pb.TensorProto.DOUBLE)
        right = self._centred(right, _operand(self._node, 3), pb.TensorProto.DOUBLE)
        return self._add("Cast", self._add("MatMul", left, right), to=pb.TensorProto.INT32)

    def integer_conv(self) -> str:
        data = self._centred(self._node.input[0], _operand(self._node, 2))
        weight = self._centred(self._add("Transpose", self._node.input[1]), _operand(self._node, 3))
        sums = self._add_with_attributes("Conv", data, self._add("Transpose", weight))
        return self._add("Cast", sums, to=pb.TensorProto.INT32)

    def matmul_to_float(self) -> str:
        left, right, left_scale, right_scale = self._node.input[:4]
        data = Quantised(left, left_scale, _operand(self._node, 4))
        weight = Quantised(right, right_scale, _operand(self._node, 5))
        return self._product(data, weight, _operand(self._node, 6))

    def dynamic_matmul(self) -> str:
        steps = self._add("DynamicQuantizeLinear", self._node.input[0])
        data = Quantised(steps, f"{steps} scale", f"{steps} zero point")
        self._nodes[-1].output.extend(data[1:])
        weight = Quantised(self._node.input[1], self._node.input[2], _operand(self._node, 3))
        return self._product(data, weight, _operand(self._node, 4))

    def _product(self, data: Quantised, weight: Quantised, bias: str) -> str:
        value = self._add("MatMul", self._real(data), self._real(weight))
        return self._add("Add", value, bias) if bias else value

    def _bias(self, bias: str, data: Quantised, weight: Quantised) -> str:
        return self._real(Quantised(bias, self._add("Mul", data.scale, weight.scale), ""))

    def _real(self, operand: Quantised) -> str:
        """Dequantise a tensor that has one scale, or one for each index of its last axis."""
        scale = self._add("Cast", operand.scale, to=pb.TensorProto.FLOAT)
        return self._add("Mul", self._centred(operand.tensor, operand.zero_point), scale)

    def _real_by_first_axis(self, operand: Quantised) -> str:
        reversed_axes = operand._replace(tensor=self._add("Transpose", operand.tensor))
        return self._add("Transpose", self._real(reversed_axes))

    def _centred(self, tensor: str, zero_point: str, dtype: int = pb.TensorProto.FLOAT) -> str:
        value = self._add("Cast", tensor, to=dtype)
        if not zero_point:
            return value
        return self._add("Sub", value, self._add("Cast", zero_point, to=dtype))

    def _add_with_attributes(self, op: str, *inputs: str) -> str:
        output = self._add(op, *inputs)
        kept = [entry for entry in self._node.attribute if entry.name not in _NOT_IN_FLOAT_FORM]
        self._nodes[-1].attribute.extend(kept)
        return output

    def _add(self, op: str, *inputs: str, **integers: int) -> str:
        output = f"{self._node.output[0]} in floats {len(self._nodes)}"
        self._nodes.append(make_node(op, inputs, output, **integers))
        return output


_WRITERS = {op: _FloatForm.plain for op in _RESULT_SCALE if op.startswith("QLinear")}
_WRITERS |= {
    "ConvInteger": _FloatForm.integer_conv,
    "DynamicQuantizeMatMul": _FloatForm.dynamic_matmul,
    "MatMulInteger": _FloatForm.integer_matmul,
    "MatMulIntegerToFloat": _FloatForm.matmul_to_float,
    "QGemm": _FloatForm.gemm,
    "QLinearConv": _FloatForm.conv,
}
