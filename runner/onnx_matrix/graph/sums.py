"""How many products are added up on the way to each output. A sum in float16 gets worse as it grows."""

import math

from onnx_matrix.graph.flow import Flow, attribute, operand
from onnx_matrix.graph.ports import port_of
from onnx_matrix.graph.proto import nested_nodes, pb

SUMMING = {"Conv", "ConvTranspose", "FusedConv", "Gemm", "MatMul", "MatMulNBits"}


def longest_sums(model: "pb.ModelProto") -> list[int]:
    """Return, for each output, the most terms in any product with weights that it is computed through."""
    flow = Flow(model)
    for port in map(port_of, model.graph.input):
        sizes = [size for size in port.shape or () if isinstance(size, int)]
        if port.shape is not None and len(sizes) == len(port.shape):
            flow.input_shapes[port.name] = tuple(sizes)
    longest: dict[str, int] = {}
    for node, names in zip(flow.nodes, flow.reads, strict=True):
        terms = max(_terms(inner, flow) for inner in nested_nodes(node))
        for name in names:
            terms = max(terms, longest.get(name, 0))
        longest.update(dict.fromkeys(node.output, terms))
    return [longest.get(entry.name, 0) for entry in model.graph.output]


def _terms(node: "pb.NodeProto", flow: Flow) -> int:
    """Return how many products the node adds up for each value, or 0 if that takes a run to tell."""
    op = node.op_type
    if op not in SUMMING:
        return 0
    if op == "MatMulNBits":
        return int(attribute(node, "K", 0))
    left = flow.fixed_shape(operand(node, 0)) or (0,)
    right = flow.fixed_shape(operand(node, 1)) or (0,)
    if op == "MatMul":
        return max(left[-1], right[-2:][0])
    if op == "Gemm":
        return right[-1] if attribute(node, "transB", 0) else right[0]
    if op == "ConvTranspose":
        return right[0] * math.prod(right[2:])
    return math.prod(right[1:])
