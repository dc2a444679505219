"""Turns a finished graph into a sample."""

import contextlib

import numpy as np
import onnx
from onnx import helper, numpy_helper

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.nested_forms import nested
from onnx_matrix.generator.rounding_errors import allowed_difference
from onnx_matrix.generator.sample import Sample
from onnx_matrix.generator.tensor import Rejected, Tensor, require

# Below it, every initializer must also be an input.
_OLDEST_IR_VERSION = 4


def assemble(graph: Builder, name: str, pattern: str = "", varied: bool = True) -> Sample:
    """Return the graph as a sample. If `varied`, it may be written in a less plain way.

    Constants may then be nodes, dimensions may have names, and a node may be nested.
    """
    consumed = graph.consumed()
    outputs = [tensor for tensor in graph.results if tensor.name not in consumed or tensor in graph.outputs]
    require(outputs, "the graph has no node")
    allowed = {tensor.name: allowed_difference(tensor) for tensor in outputs if tensor.is_float}
    inputs = [tensor for tensor in graph.inputs if tensor.name in consumed]
    require(inputs or not varied, "the graph has no input")
    constants = [tensor for tensor in graph.constants if tensor.name in consumed]

    model = _stamped_model(graph)
    model.graph.name = name
    _add_constants(model.graph, constants, as_nodes=varied and graph.chance(0.12))
    model.graph.node.extend(step.node for step in graph.steps)
    model.graph.input.extend(map(_declaration, inputs))
    model.graph.output.extend(map(_declaration, outputs))
    # With these the checker also tests the shapes that the reference gave the inner results.
    model.graph.value_info.extend(_declaration(tensor) for tensor in graph.results if tensor not in outputs)
    _check(model)
    del model.graph.value_info[:]
    if varied and graph.chance(0.25):
        _name_dimensions(model.graph, graph)
        _check(model)
    flat = None
    operators = {step.operator for step in graph.steps}
    if varied and graph.chance(0.08):
        with contextlib.suppress(Rejected):
            rewritten = nested(model, graph)
            _check(rewritten)
            flat, model = model, rewritten
            operators |= {node.op_type for node in model.graph.node if not node.domain} - {"Constant"}
    return Sample(
        name=name,
        model=model,
        inputs={tensor.name: tensor.array for tensor in inputs},
        expected={tensor.name: tensor.array for tensor in outputs},
        allowed=allowed,
        operators=tuple(sorted(operators)),
        pattern=pattern,
        flat=flat,
    )


def _stamped_model(graph: Builder) -> onnx.ModelProto:
    """Return an empty model with the lowest opset and IR version at which the nodes mean the same."""
    opset = max(graph.lowest_opset, *(step.signature.since for step in graph.steps))
    imports = [helper.make_opsetid("", opset)]
    ir_version = max(_OLDEST_IR_VERSION, helper.find_min_ir_version_for(imports))
    return onnx.ModelProto(ir_version=ir_version, opset_import=imports, producer_name="onnx-matrix")


def _add_constants(proto: onnx.GraphProto, constants: list[Tensor], as_nodes: bool) -> None:
    for tensor in constants:
        stored = numpy_helper.from_array(tensor.array, tensor.name)
        if as_nodes:
            proto.node.append(helper.make_node("Constant", [], [tensor.name], value=stored))
        else:
            proto.initializer.append(stored)


def _declaration(tensor: Tensor) -> onnx.ValueInfoProto:
    element_type = helper.np_dtype_to_tensor_dtype(np.dtype(tensor.array.dtype))
    return helper.make_tensor_value_info(tensor.name, element_type, tensor.shape)


def _check(model: onnx.ModelProto) -> None:
    """Reject a model that is not valid, or whose computed shapes are not those that ONNX infers."""
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise Rejected(f"the checker refuses it: {error}") from error


def _name_dimensions(proto: onnx.GraphProto, graph: Builder) -> None:
    """Give some dimensions of the inputs names, and leave those of the outputs open."""
    share = graph.choice([0.3, 1.0])
    for port in proto.input:
        for dimension in port.type.tensor_type.shape.dim:
            if graph.chance(share):
                # Dimensions of one length share a name, so that no name has two lengths.
                dimension.dim_param = f"d{dimension.dim_value}"
    for port in proto.output:
        for dimension in port.type.tensor_type.shape.dim:
            dimension.ClearField("dim_value")
