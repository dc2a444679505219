"""Rejects a node whose result depends on the order or the equality of values that rounding may exchange.

Moving the operands at random would not show these: two values can move alike, or pass each other unequal.
"""

import numpy as np

from onnx_matrix.generator import kinds
from onnx_matrix.generator.sample import Array
from onnx_matrix.generator.step import Step
from onnx_matrix.generator.tensor import Tensor, require

# An operand must be this many times its error away from a jump.
CLEARANCE = 4


def check(step: Step, results: list[Array]) -> None:
    """Reject the node unless each value that it tests is exact, or clear of what it is tested against."""
    if all(operand.error is None for operand in step.floats()):
        return
    first, *others = step.given()
    if step.operator == "NonZero" or (step.operator in kinds.CASTING and results[0].dtype == bool):
        _require_apart(_values(first), _errors(first))
    elif step.operator in kinds.COMPARING and others:
        _require_apart(_values(first) - _values(others[0]), _errors(first) + _errors(others[0]))
    elif step.operator in kinds.RANKING or (step.operator == "MaxPool" and len(results) > 1):
        for operand in step.floats():
            _require_distinct(operand)
    elif step.operator == "Mod":
        require(others[0].error is None, "rounding may change a quotient")


def _require_distinct(tensor: Tensor) -> None:
    order = np.argsort(tensor.array, axis=None)
    errors = _errors(tensor).ravel()[order]
    _require_apart(np.diff(_values(tensor).ravel()[order]), errors[:-1] + errors[1:])


def _require_apart(distances: Array, errors: Array) -> None:
    is_near = (np.abs(distances) <= CLEARANCE * errors) & (errors > 0)
    require(not is_near.any(), "rounding decides a comparison")


def _values(tensor: Tensor) -> Array:
    return tensor.array.astype(np.float64)


def _errors(tensor: Tensor) -> Array:
    return np.zeros(tensor.shape) if tensor.error is None else tensor.error
