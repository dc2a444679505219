"""Runs one node on the corrected onnx.reference."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.reference.ops import load_op

from onnx_matrix.generator import formulas
from onnx_matrix.generator.sample import Array
from onnx_matrix.generator.tensor import Rejected
from onnx_matrix.worker.adapters import reference_fixes
from onnx_matrix.worker.adapters.reference_ops.operator_classes import operator_class

Kernel = Callable[[Sequence[Array | None]], list[Array]]


def kernel_of(node: onnx.NodeProto, opset: int) -> Kernel:
    """Return a function from the node's operands to its results. What the reference fails on is rejected."""
    settings = {"opsets": {"": opset}, "new_ops": {}, "log": _ignore}
    try:
        operator = _implementation(node.op_type, opset)(node, settings)
    except Exception as error:
        raise Rejected(f"the reference lacks it: {error}") from error

    def run(operands: Sequence[Array | None]) -> list[Array]:
        try:
            results = operator.run(*operands)
        except Exception as error:
            raise Rejected(f"the reference fails: {error}") from error
        return [np.asarray(result) for result in results[: len(node.output)]]

    return run


@functools.cache
def _implementation(operator: str, opset: int) -> Any:
    from onnx.reference import ReferenceEvaluator

    if operator in formulas.OPERATORS:
        return operator_class("", operator, formulas.OPERATORS[operator])
    corrected = _corrected(opset).get(operator)
    return corrected or load_op("", operator, opset, evaluator_cls=ReferenceEvaluator)


@functools.cache
def _corrected(opset: int) -> dict[str, Any]:
    return {operator.__name__: operator for operator in reference_fixes.operators(opset, [""])}


def _ignore(*_: object) -> None:
    """Stand in for the evaluator's log."""
