"""A model in QOperator form, spelled out in standard operators for onnx.reference."""

from dataclasses import replace
from pathlib import Path

from onnx_matrix.cases import Case

# ONNX Runtime's quantiser writes these beside the standard QLinearConv and QLinearMatMul.
_CONTRIBUTED = {"QGemm", "QLinearAdd", "QLinearAveragePool", "QLinearConcat", "QLinearGlobalAveragePool"}
_CONTRIBUTED |= {"QLinearLeakyRelu", "QLinearMul", "QLinearSigmoid", "QLinearSoftmax", "QLinearWhere"}
_CONTRIBUTED |= {"DynamicQuantizeMatMul", "MatMulIntegerToFloat"}


def is_needed(case: Case) -> bool:
    """Whether the model has integer operators that only ONNX Runtime knows.

    As its own lone witness, ONNX Runtime would vouch for integer products that saturate.
    """
    return not _CONTRIBUTED.isdisjoint(case.model.ops)


def spelled_out(case: Case) -> Case:
    """Return the case with its integer operators in floats if that is needed, and otherwise as it is."""
    if not is_needed(case):
        return case
    from onnx_matrix.cases import models
    from onnx_matrix.execution import integrity
    from onnx_matrix.graph import integer_ops

    proto = models.parse(Path(case.model.path))
    integrity.require_unchanged(case.model)
    nodes = integer_ops.in_floats(proto.graph.node)
    proto.graph.ClearField("node")
    proto.graph.node.extend(nodes)
    return replace(case, model=models.write(proto, case.model))
