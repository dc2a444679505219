"""Computes the tensors that a node makes."""

import numpy as np

from onnx_matrix.generator import hazards, kinds, rounding_errors, thresholds
from onnx_matrix.generator.sample import Array
from onnx_matrix.generator.step import Step
from onnx_matrix.generator.tensor import Tensor, as_type, require, type_of

_COARSEST_FIRST = ("float16", "float32", "float64")


def results_of(step: Step, random: np.random.Generator) -> list[Tensor]:
    """Return a node's results, computed in float64 and rounded once. Reject it if they are not settled."""
    variables = _bind_types(step)
    with np.errstate(all="ignore"):
        hazards.check_operands(step)
        wide = step.kernel(step.wide_operands())
        require(len(wide) == len(step.node.output), "the reference lacks an output")
        types = [_result_type(step, position, array, variables) for position, array in enumerate(wide)]
        arrays = [as_type(array, dtype) for array, dtype in zip(wide, types, strict=True)]
        for wide_array, array in zip(wide, arrays, strict=True):
            hazards.check_result(step, wide_array, array)
        if step.operator in kinds.CASTING:
            hazards.check_cast(step.given()[0], arrays[0], step.signature.since)
        thresholds.check(step, arrays)
        errors = rounding_errors.errors_of(step, wide, arrays, random)
    on_the_way = {*types, *(operand.coarsest for operand in step.floats()), "float64"}
    coarsest = next(dtype for dtype in _COARSEST_FIRST if dtype in on_the_way)
    described = zip(step.node.output, arrays, types, errors, strict=True)
    return [Tensor(name, array, dtype, error, coarsest) for name, array, dtype, error in described]


def _bind_types(step: Step) -> dict[str, str]:
    """Return the type of each of the signature's variables. Reject operands that do not fit it."""
    variables: dict[str, str] = {}
    for position, operand in enumerate(step.operands):
        if operand:
            slot = step.signature.input(position)
            require(operand.dtype in slot.types, "the operator does not take the type")
            require(variables.setdefault(slot.variable, operand.dtype) == operand.dtype, "two types differ")
    return variables


def _result_type(step: Step, position: int, wide: Array, variables: dict[str, str]) -> str:
    slot = step.signature.output(position)
    if slot.variable in variables:
        return variables[slot.variable]
    if len(slot.types) == 1:
        return slot.types[0]
    if step.operator == "DequantizeLinear":
        return step.given()[1].dtype
    if step.operator == "LayerNormalization":
        return "float32"
    if step.operator == "EyeLike" and "dtype" not in step.attributes:
        return step.given()[0].dtype
    return type_of(wide)
