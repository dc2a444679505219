"""Rejects a node whose result the specification leaves open for the values that it is given."""

import math
from collections.abc import Callable

import numpy as np

from onnx_matrix.generator import kinds
from onnx_matrix.generator.sample import INTEGERS, Array
from onnx_matrix.generator.step import Step
from onnx_matrix.generator.tensor import Rejected, Tensor, require
from onnx_matrix.worker.adapters.reference_ops.windows import axes_of

_MOST_ELEMENTS = 4096
_HIGHEST_RANK = 6
_MOST_SQUARE_BY_VARIANCE = 20
# Within these magnitudes, a kernel can square and sum in the operand's own type.
_SAFE_MAGNITUDES = {"float16": (0.0, 100.0), "float32": (1e-12, 1e12), "float64": (1e-100, 1e100)}
_ACCUMULATING = kinds.SUMMING | {"ReduceProd"}
_OVERFLOWING = _ACCUMULATING | kinds.ARITHMETIC | {"Abs", "Neg", "Pow", "PRelu"}
_CONVOLVING = {"Conv", "ConvInteger", "ConvTranspose", "QLinearConv"}
# No specification says how their results are rounded to an integer.
_FRACTIONAL = {"Erf", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMean", "Shrink"}


def check_operands(step: Step) -> None:
    """Reject operands for which the operator is not defined."""
    for operand in step.floats():
        _check_floats(step.operator, operand)
    first = step.given()[0]
    if first.dtype in INTEGERS:
        require(step.operator not in _FRACTIONAL, "an integer result that is not whole")
        if step.operator in _OVERFLOWING:
            _check_overflow(step, first.dtype)
    require(first.dtype != "float64" or step.operator not in kinds.STASHING, "float64 by way of float32")
    if check := _OWN_CHECKS.get(step.operator):
        check(step)


def check_result(step: Step, wide: Array, result: Array) -> None:
    """Reject a result that is too large, or is not finite without the specification saying so."""
    require(result.size <= _MOST_ELEMENTS and result.ndim <= _HIGHEST_RANK, "too large a result")
    if result.dtype == object:
        are_texts = all(isinstance(each, str) for each in result.flat)
        require(are_texts, "the reference fills strings with a number")
    if step.operator in _CONVOLVING:
        require(all(result.shape[2:]), "a window that is larger than the padded input")
    if result.dtype.kind != "f" or np.isfinite(result).all():
        return
    require(np.array_equal(np.isfinite(wide), np.isfinite(result)), "a float overflows")
    require(step.operator in kinds.TAKING_NAN or not np.isnan(result).any(), "a new NaN")
    if step.operator == "Exp":
        require(np.array_equal(result == np.inf, step.given()[0].array == np.inf), "a float overflows")
    if step.operator.startswith("ReduceLog"):
        require(not (result == np.inf).any(), "a float overflows")
    all_finite = all(np.isfinite(operand.array).all() for operand in step.floats())
    require(step.operator in kinds.MAKING_INFINITY or not all_finite, "a new infinity")


def _check_floats(operator: str, operand: Tensor) -> None:
    if operator in kinds.TAKING_NAN or not operand.size:
        return
    magnitudes = np.abs(operand.array)
    largest = float(magnitudes.max())
    require(not np.isnan(largest), "NaN as an operand")
    require(largest < np.inf or operator in kinds.TAKING_INFINITY, "an infinite operand")
    if operator in kinds.MIXING:
        low, high = _SAFE_MAGNITUDES[operand.dtype]
        require(largest <= high, "a float may overflow inside the operator")
        require(not magnitudes[magnitudes < low].any(), "a float may underflow inside the operator")


def _check_overflow(step: Step, dtype: str) -> None:
    """Compute an integer operator in floats, and reject it if a result or a partial sum may not fit."""
    operands = step.wide_operands()
    for position, operand in enumerate(step.operands):
        is_axis = position > 0 and step.signature.input(position).name in ("axes", "axis")
        if operand and not is_axis:
            operands[position] = operand.array.astype(np.float64)
            if step.operator in _ACCUMULATING:
                operands[position] = _bound_on_terms(step.operator, operand.array)
    result = step.kernel(operands)[0]
    limits = np.iinfo(dtype)
    # The margin is for float64's own rounding of 64-bit integers.
    margin = 1 - 2.0**-40 if limits.bits == 64 else 1
    fits = (result >= limits.min * margin) & (result <= limits.max * margin)
    require(fits.all(), "an integer overflows")
    if step.operator == "Sub" and limits.min == 0:
        left, right = step.given()
        require((left.array >= right.array).all(), "an integer overflows")


def _bound_on_terms(operator: str, array: Array) -> Array:
    smallest = 1 if operator == "ReduceProd" else 0
    return np.asarray(np.maximum(np.abs(array.astype(np.float64)), smallest))


def _check_division(step: Step) -> None:
    dividend, divisor = step.given()
    require(divisor.array.all(), "a division by zero")
    if not dividend.is_float:
        is_lowest = dividend.array == np.iinfo(dividend.dtype).min
        require(not (is_lowest & (divisor.array == -1)).any(), "an integer overflows")


def _check_power(step: Step) -> None:
    base, exponent = step.given()
    require(not ((base.array == 0) & (exponent.array <= 0)).any(), "zero to a power that is not positive")
    if not base.is_float:
        is_whole = exponent.error is None and (exponent.array % 1 == 0).all()
        require(is_whole and (exponent.array >= 0).all(), "an integer result that is not whole")
        if exponent.is_float:
            digits = np.finfo(exponent.dtype).nmant
            powers = np.abs(base.array.astype(np.float64)) ** exponent.array
            require((powers <= 2.0**digits).all(), "an integer that the exponent's type would round")


def _check_shift(step: Step) -> None:
    value, amount = step.given()
    require((amount.array < 8 * value.array.itemsize).all(), "a shift by the whole width")


def _check_angle(step: Step) -> None:
    require((np.abs(step.given()[0].array) <= 100).all(), "an angle whose reduction is a matter of accuracy")


def _check_extreme(step: Step) -> None:
    data = step.given()[0]
    require(data.size or step.signature.since >= 20, "an empty set, before opset 20 defined it")
    require(data.size or data.dtype != "bool", "an empty set of truth values")


def _check_dequantize(step: Step) -> None:
    steps, scale, *_ = step.given()
    if scale.dtype == "float16":
        require((np.abs(steps.array.astype(np.int64)) <= 2**15).all(), "an integer that float16 cannot hold")


def _check_channels(step: Step) -> None:
    """Reject weights quantised by channel, unless the image has the two axes that the reference assumes."""
    of_weights = step.operands[4:6] if step.operator == "QLinearConv" else step.operands[3:]
    is_for_channels = any(operand and operand.rank for operand in of_weights)
    require(
        not is_for_channels or step.given()[0].rank == 4, "the reference takes another axis for the channels"
    )


def _check_deviation(step: Step) -> None:
    """Reject a group whose variance is small beside its squares, as a kernel may subtract those."""
    if step.operator == "BatchNormalization" and not step.attributes.get("training_mode"):
        return
    _check_filled(step)
    groups = _groups_of(step)
    has_epsilon = "epsilon" in step.signature.attributes
    variances = groups.var(axis=1) + (step.attributes.get("epsilon", 1e-5) if has_epsilon else 0)
    squares = np.square(groups).mean(axis=1)
    require((squares < _MOST_SQUARE_BY_VARIANCE * variances).all(), "rounding is amplified")


def _groups_of(step: Step) -> Array:
    """Return a row for each group of elements that the node standardises together."""
    x = step.given()[0].array.astype(np.float64)
    if step.operator == "LayerNormalization":
        return x.reshape(-1, math.prod(x.shape[step.attributes.get("axis", -1) :]))
    require(x.ndim > 1, "there are no channels")
    if step.operator == "BatchNormalization":
        return x.swapaxes(0, 1).reshape(x.shape[1], -1)
    if step.operator == "MeanVarianceNormalization":
        axes = step.attributes.get("axes", (0, 2, 3))
        size = math.prod(x.shape[axis] for axis in axes)
        return np.moveaxis(x, axes, range(len(axes))).reshape(size, -1).T
    count = step.attributes.get("num_groups", x.shape[1])
    require(x.shape[1] % count == 0, "the groups differ in size")
    return x.reshape(x.shape[0] * count, -1)


def _check_product(step: Step) -> None:
    """Reject floats whose partial products may overflow or underflow in some order."""
    factors = step.given()[0]
    if not factors.is_float:
        return
    _, *settings = step.wide_operands()
    magnitudes = np.abs(factors.array.astype(np.float64))
    largest = step.kernel([np.asarray(np.maximum(magnitudes, 1)), *settings])[0]
    smallest = step.kernel([np.where((magnitudes > 0) & (magnitudes < 1), magnitudes, 1.0), *settings])[0]
    limits = np.finfo(factors.dtype)
    require((largest < limits.max).all() and (smallest > limits.tiny).all(), "a partial product does not fit")


def _check_neighbours(step: Step) -> None:
    """Reject values so unlike that a running sum of their squares would lose the small ones."""
    require((np.abs(step.given()[0].array) <= 8).all(), "a running sum that amplifies rounding")


def _check_filled(step: Step) -> None:
    require(step.given()[0].size, "an empty operand")


def _check_pool(step: Step) -> None:
    """Reject a last window that starts in the padding, unless the specification says that it is dropped."""
    if not step.attributes.get("ceil_mode") or (step.signature.since >= 22 and step.operator != "LpPool"):
        return
    placement = {name: step.attributes.get(name, ()) for name in ("dilations", "pads", "strides")}
    lengths = step.given()[0].shape[2:]
    try:
        axes = axes_of(lengths, step.attributes["kernel_shape"], **placement)
    except NotImplementedError as error:
        raise Rejected(str(error)) from error
    for axis in axes:
        is_filled = axis.covered == axis.before + axis.length + axis.after
        last_start = (axis.count - 1 if is_filled else axis.count) * axis.stride
        require(last_start < axis.before + axis.length, "a window that starts in the padding")


def _check_scatter(step: Step) -> None:
    """Reject integers that a reduction may overflow with."""
    data, _, updates = step.given()
    if data.is_float or step.attributes.get("reduction") not in ("add", "mul"):
        return
    operands = step.wide_operands()
    operands[0], operands[2] = (_bound_on_terms("ReduceProd", tensor.array) for tensor in (data, updates))
    require((step.kernel(operands)[0] < np.iinfo(data.dtype).max // 2).all(), "an integer overflows")


def check_cast(source: Tensor, result: Array, since: int) -> None:
    """Reject a cast of a number that the new type cannot hold, unless the specification wraps it."""
    require((source.dtype == "string") == (result.dtype == object), "the text of a number")
    if result.dtype.kind == "b" and source.is_float:
        require(not np.isnan(source.array).any(), "NaN as a truth value")
    if result.dtype.kind == "f" and source.dtype != "bool":
        require(np.array_equal(np.isfinite(source.array), np.isfinite(result)), "a float overflows")
    if result.dtype.kind not in "iu" or not source.size or source.dtype == "bool":
        return
    if source.is_float or since < 13:
        limits = np.iinfo(result.dtype)
        fits = limits.min <= source.array.min().item() and source.array.max().item() <= limits.max
        require(fits, "a cast out of range")


_OWN_CHECKS: dict[str, Callable[[Step], None]] = {
    "AveragePool": _check_pool,
    "BatchNormalization": _check_deviation,
    "BitShift": _check_shift,
    "ConvInteger": _check_channels,
    "Cos": _check_angle,
    "DequantizeLinear": _check_dequantize,
    "Div": _check_division,
    "GroupNormalization": _check_deviation,
    "InstanceNormalization": _check_deviation,
    "LayerNormalization": _check_deviation,
    "LpPool": _check_pool,
    "LRN": _check_neighbours,
    "MaxPool": _check_pool,
    "MeanVarianceNormalization": _check_deviation,
    "Mod": _check_division,
    "Pow": _check_power,
    "QLinearConv": _check_channels,
    "ReduceMax": _check_extreme,
    "ReduceMean": _check_filled,
    "ReduceMin": _check_extreme,
    "ReduceProd": _check_product,
    "ScatterElements": _check_scatter,
    "ScatterND": _check_scatter,
    "Sin": _check_angle,
    "Tan": _check_angle,
}
