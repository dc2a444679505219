"""Products with weights of a few bits, which a runtime may compute on a rounded operand."""

from collections.abc import Mapping
from dataclasses import replace

from onnx_matrix.graph.flow import attribute, operand
from onnx_matrix.graph.index import NodeIndex
from onnx_matrix.graph.proto import pb
from onnx_matrix.record import Record
from onnx_matrix.values import DTYPES

# The accuracy levels of MatMulNBits that allow these types, and do not demand them.
_BFLOAT16_LEVEL = 3
_INT8_LEVEL = 4


class Product(Record):
    """A MatMulNBits, or a MatMul with weights that are dequantised in blocks."""

    operand: str
    output: str
    result: str
    """The output, or its sum with a bias."""
    dtype: str
    block_size: int
    """How many values of a row share a scale when they are rounded to int8. 0 if they may not be."""
    to_bfloat16: bool = False
    """Whether the operand may be rounded to bfloat16 instead."""

    @property
    def may_round(self) -> bool:
        return bool(self.block_size) or self.to_bfloat16

    @property
    def rows(self) -> str:
        """The name of the input from which a severed model takes the rows to multiply."""
        return f"{self.result} rows"


def find(index: NodeIndex, constants: Mapping[str, "pb.TensorProto"], outputs: set[str]) -> list[Product]:
    """Return the products among a graph's nodes. `outputs` are those of the graph.

    One with a bias comes again with the sum as its result, as an optimised graph keeps only one of the two.
    """
    products = []
    for node in index.nodes:
        scales, block_size = _scales_and_block_size(node, index, constants)
        dtype = DTYPES.get(constants[scales].data_type) if scales in constants else None
        if dtype in ("float32", "float16"):
            output = node.output[0]
            product = Product(node.input[0], output, output, dtype, block_size, may_narrow(node))
            products.append(product)
            if output not in outputs and (biased := _after_bias(output, index, constants)):
                products.append(replace(product, result=biased))
    return products


def may_round(node: "pb.NodeProto") -> bool:
    """Whether this is a MatMulNBits that is allowed to round its operand to int8 or bfloat16."""
    return _accuracy_level(node) in (_BFLOAT16_LEVEL, _INT8_LEVEL)


def may_narrow(node: "pb.NodeProto") -> bool:
    """Whether this is a MatMulNBits that is allowed to round its operand to bfloat16, and no further."""
    return _accuracy_level(node) == _BFLOAT16_LEVEL


def _accuracy_level(node: "pb.NodeProto") -> int:
    return int(attribute(node, "accuracy_level", 0)) if node.op_type == "MatMulNBits" else 0


def dequantises_in_blocks(node: "pb.NodeProto") -> bool:
    """Whether ONNX Runtime may fuse this node and a MatMul into a MatMulNBits, by default of level 4."""
    return node.op_type == "DequantizeLinear" and attribute(node, "block_size", 0) > 0


def forbid_rounding(node: "pb.NodeProto") -> None:
    """Have the node compute on its operand as it is, if it was allowed to round that."""
    if may_round(node):
        level = next(entry for entry in node.attribute if entry.name == "accuracy_level")
        level.i = 0


def on_rows(node: "pb.NodeProto", product: Product) -> "pb.NodeProto":
    """Return a copy of the product's node that multiplies the input `product.rows`."""
    copy = pb.NodeProto()
    copy.CopyFrom(node)
    copy.input[0] = product.rows
    return copy


def _scales_and_block_size(
    node: "pb.NodeProto", index: NodeIndex, constants: Mapping[str, "pb.TensorProto"]
) -> tuple[str, int]:
    """Return the name of a product's scales, and its `block_size`. The name is empty for any other node."""
    if node.op_type == "MatMulNBits":
        block_size = attribute(node, "block_size", 0) if _accuracy_level(node) == _INT8_LEVEL else 0
        return operand(node, 2), block_size
    if node.op_type != "MatMul" or operand(node, 1) not in index.producer:
        return "", 0
    source = index.nodes[index.producer[node.input[1]]]
    weights = constants.get(operand(source, 0))
    if dequantises_in_blocks(source) and weights and len(weights.dims) == 2:
        return operand(source, 1), attribute(source, "block_size", 0)
    return "", 0


def _after_bias(output: str, index: NodeIndex, constants: Mapping[str, "pb.TensorProto"]) -> str:
    """Return the sum of this tensor and a constant vector, if that is its only use. Empty otherwise."""
    readers = [node for node, names in zip(index.nodes, index.reads, strict=True) if output in names]
    if len(readers) == 1 and readers[0].op_type == "Add":
        for name in readers[0].input:
            if name in constants and len(constants[name].dims) == 1:
                return readers[0].output[0]
    return ""
