"""Takes a sample apart into its nodes."""

from typing import Any

import onnx
from onnx import helper, numpy_helper

from onnx_matrix.generator.assembly import assemble
from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.sample import Array, Sample, Support
from onnx_matrix.generator.tensor import Rejected, Tensor


def single_nodes(sample: Sample) -> list[Sample]:
    """Return each node as a sample of its own, fed the right values. Constants stay constants.

    A node is left out if rounding is too large a part of its own result.
    """
    proto = (sample.flat or sample.model).graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in proto.initializer}
    fed = dict(sample.inputs)
    parts = []
    for node in proto.node:
        settings = {attribute.name: _setting(attribute) for attribute in node.attribute}
        if node.op_type == "Constant":
            constants[node.output[0]] = settings["value"]
            continue
        if node.op_type == "If" or not all(name in fed or name in constants for name in node.input if name):
            continue
        graph = Builder(sample.name, Support(), sample.model.opset_import[0].version)
        leaves = {name: _leaf(graph, name, constants, fed) for name in dict.fromkeys(node.input)}
        operands = [leaves[name] for name in node.input]
        try:
            results = graph.nodes(node.op_type, len(node.output), *operands, **settings)
            fed.update(zip(node.output, (result.array for result in results), strict=True))
            parts.append(assemble(graph, f"{sample.name}-{node.name}", varied=False))
        except Rejected:
            continue
    return parts


def _leaf(graph: Builder, name: str, constants: dict[str, Array], fed: dict[str, Array]) -> Tensor | None:
    if not name:
        return None
    return graph.constant(constants[name]) if name in constants else graph.input(fed[name])


def _setting(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return value.decode() if isinstance(value, bytes) else value
