"""Estimates how far rounding may move a node's results in a correct runtime.

The node runs again on operands that are moved by their own error, and by the rounding that a kernel adds.
"""

from collections.abc import Sequence

import numpy as np

from onnx_matrix.generator import kinds
from onnx_matrix.generator.sample import Array
from onnx_matrix.generator.step import Step
from onnx_matrix.generator.tensor import Tensor, require, type_of
from onnx_matrix.generator.thresholds import CLEARANCE

# The relative error of one operator. That of float16 is one rounding; the others allow for approximations.
_ROUNDING = {"float16": 2.0**-11, "float32": 2.0**-21, "float64": 2.0**-46}
# A runtime may flush what is smaller to zero. For float16 it is the step between subnormal numbers.
_SMALLEST = {"float16": 2.0**-24, "float32": 2.0**-126, "float64": 2.0**-1022}
# The limits of the default rule. For float64 it is tighter, so as to notice a detour through float32.
_LIMITS = {"float16": 6e-3, "float32": 1e-4, "float64": 2e-8}
_ADDING_NONE = (kinds.MOVING | kinds.SELECTING | kinds.STEPPED | kinds.CASTING) - {"Shrink"}
# Operands that are settings: moving them makes another operator.
_SETTINGS = {"Pow": (1,), "Range": (0, 1, 2), "Resize": (1, 2), "RoiAlign": (1,), "GridSample": (1,)}


def errors_of(
    step: Step, wide: Sequence[Array], results: Sequence[Array], random: np.random.Generator
) -> list[Array | None]:
    """Return the error of each result. Reject the node if rounding can change an integer or a shape."""
    if step.operator in kinds.SHAPING:
        return [None for _ in results]
    if step.operator in kinds.CASTING and results[0].dtype.kind == "f":
        return [_error_of_cast(step.given()[0], results[0])]
    rounds = _rounds(step, wide[0], results[0])
    moves = _moves(step, rounds, random)
    jumps = step.operator in kinds.STEPPED or any(result.dtype.kind != "f" for result in results)
    errors = _spread(step, wide, moves, CLEARANCE if jumps else 1)
    for position, result in enumerate(results):
        if rounds and result.dtype.kind == "f":
            errors[position] = _with_own_rounding(step, errors[position], wide[position], type_of(result))
    return [_unless_zero(error) for error in errors]


def allowed_difference(tensor: Tensor) -> Array:
    """Return how far each element of an output may be off, which is less than the default rule allows.

    The output is rejected if rounding alone could come near that rule's limit.
    """
    magnitudes = _finite(np.abs(tensor.array.astype(np.float64)))
    limit = _LIMITS[tensor.coarsest]
    if tensor.error is None:
        return np.asarray(limit / 2 * magnitudes)
    allowed = np.maximum(limit / 2 * magnitudes, 2 * tensor.error)
    require((allowed <= limit * (magnitudes + _scale(magnitudes))).all(), "rounding is amplified")
    return np.asarray(allowed)


def require_comparable(tensor: Tensor) -> None:
    """Reject a tensor that would not do as an output."""
    if tensor.error is not None:
        allowed_difference(tensor)


def _scale(magnitudes: Array) -> float:
    """Return a size of the tensor's values that is at most the default rule's scale."""
    ordinary = np.sort(magnitudes[(magnitudes > 0) & (magnitudes < 99)])
    if not ordinary.size:
        return 0.0
    return min(1.0, float(ordinary[(ordinary.size - 1) // 3]))


def _rounds(step: Step, wide: Array, result: Array) -> bool:
    """Whether a kernel may round on the way to this result."""
    operator = step.operator
    if operator in kinds.SCATTERING:
        return step.attributes.get("reduction") in ("add", "mul")
    if operator in _ADDING_NONE or (
        operator == "Resize" and step.attributes.get("mode", "nearest") == "nearest"
    ):
        return False
    if operator in kinds.QUANTISING or operator == "DequantizeLinear":
        return not _scales_exactly(step, wide, result)
    sums_exactly = operator in kinds.SUMMING and result.dtype != np.float16
    if operator in kinds.ARITHMETIC or sums_exactly:
        are_short = all(_is_short(operand) for operand in step.floats())
        has_factors = "alpha" in step.attributes or "beta" in step.attributes
        return has_factors or not (are_short and np.array_equal(wide, result))
    return True


def _is_short(operand: Tensor) -> bool:
    """Whether the values are exact and have so few digits that float32 holds their sums of products."""
    if operand.error is not None:
        return False
    sixteenths = operand.array.astype(np.float64) * 16
    return bool(((sixteenths == np.rint(sixteenths)) & (np.abs(sixteenths) <= 512)).all())


def _scales_exactly(step: Step, wide: Array, result: Array) -> bool:
    """Whether a quantised operator's scales are powers of two, and it is one whose ties are specified."""
    if step.operator not in ("QuantizeLinear", "DequantizeLinear"):
        return False
    scale = step.given()[1]
    mantissas, _ = np.frexp(scale.array)
    return scale.error is None and bool((mantissas == 0.5).all()) and np.array_equal(wide, result)


def _moves(step: Step, rounds: bool, random: np.random.Generator) -> dict[int, Array]:
    """Return a random move for each operand that is uncertain, by its position."""
    moves = {}
    for position, operand in enumerate(step.operands):
        if not (operand and operand.is_float):
            continue
        size = operand.error
        if rounds and _moves_operand(step, position):
            own = _ROUNDING[operand.dtype] * _finite(np.abs(operand.array.astype(np.float64)))
            size = own if size is None else size + own
        if size is not None:
            share = random.uniform(-0.5, 0.5, operand.shape)
            moves[position] = size * (share + np.copysign(0.75, share))
    return moves


def _moves_operand(step: Step, position: int) -> bool:
    """Whether a kernel's rounding is like a change of this operand."""
    if step.operator in kinds.ARITHMETIC:
        # A fusion may regroup these, but float16 leaves no room to allow for that.
        return step.given()[0].dtype != "float16"
    if step.operator == "QuantizeLinear":
        return position == 0  # a like move of the scale would cancel this one
    return position not in _SETTINGS.get(step.operator, ())


def _spread(step: Step, wide: Sequence[Array], moves: dict[int, Array], reach: int) -> list[Array | None]:
    """Return how far each float result follows the moves, which are made `reach` times as large."""
    errors: list[Array | None] = [None for _ in wide]
    if not moves:
        return errors
    factors = [reach] if step.operator in kinds.MIXING else [reach, -reach]
    for factor in factors:
        operands = step.wide_operands()
        for position, move in moves.items():
            operands[position] = np.asarray(operands[position] + factor * move)
        for position, (moved, right) in enumerate(zip(step.kernel(operands), wide, strict=True)):
            change = _change(moved, right)
            earlier = errors[position]
            errors[position] = change if earlier is None else np.maximum(earlier, change)
    return errors


def _change(moved: Array, right: Array) -> Array:
    require(moved.shape == right.shape, "rounding changes a shape")
    if right.dtype.kind != "f":
        require(np.array_equal(moved, right), "rounding changes an integer")
        return np.zeros(right.shape)
    same = (moved == right) | (np.isnan(moved) & np.isnan(right))
    change = np.where(same, 0.0, np.abs(moved - right))
    require(np.isfinite(change).all(), "rounding leaves the operator's domain")
    return change


def _with_own_rounding(step: Step, spread: Array | None, wide: Array, dtype: str) -> Array:
    rounding = _ROUNDING[dtype]
    magnitudes = _finite(np.abs(wide))
    error = np.zeros(wide.shape) if spread is None else spread
    if step.operator in kinds.MIXING and error.size:
        # The random moves of one element's terms may cancel by luck.
        error = np.maximum(error, error.mean())
    if step.operator in kinds.STANDARDISING and dtype != "float16":
        # A variance in one pass loses twice the digits that the mean's subtraction does.
        error = error + error**2 / (2 * rounding)
    if step.operator in kinds.INTERPOLATING:
        source = step.given()[0]
        # A transform of any length may go by way of three longer ones.
        share = 1 if step.operator == "DFT" else 1 / 8
        error = error + share * _ROUNDING["float32"] * max(source.shape) * float(np.abs(source.array).max())
    if step.operator in kinds.COARSE_NEAR_ZERO:
        magnitudes = np.maximum(magnitudes, 1)
    is_exact_zero = (wide == 0) & (error == 0) & (step.operator not in ("Exp", "Softmax"))
    return np.asarray(error + rounding * magnitudes + np.where(is_exact_zero, 0, _SMALLEST[dtype]))


def _error_of_cast(source: Tensor, result: Array) -> Array | None:
    """Return the error of a cast to a float type. A runtime may keep the digits that it drops."""
    dtype = type_of(result)
    before = source.array.astype(np.float64)
    is_kept = (before == result) | ~np.isfinite(before)
    if not source.is_float:
        is_kept &= np.abs(before) < 2.0**53
    rounding = _ROUNDING[dtype] * _finite(np.abs(before)) + _SMALLEST[dtype]
    if source.error is None:
        return _unless_zero(np.where(is_kept, 0.0, rounding))
    return np.asarray(source.error + np.where(is_kept & (source.error == 0), 0.0, rounding))


def _finite(magnitudes: Array) -> Array:
    return np.where(magnitudes < np.inf, magnitudes, 0.0)


def _unless_zero(error: Array | None) -> Array | None:
    return np.asarray(error) if error is not None and error.any() else None
