"""The legal results of a product whose kernel may round its operand to int8 in blocks, or to bfloat16."""

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.record import Record
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value

_STEPS = 127
# Kernels multiply by 127 / peak or divide by peak / 127, so a value this near a tie may fall either way.
_NEAR_A_TIE = 2.0**-21
_MAX_TIES = 256
# Rows of random signs. Their products give the length of each column of the weights.
_PROBES = 64
# In standard deviations, with room for the error of those lengths.
_MAX_DEVIATION = 8
# A float16 operand may reach the kernel with more bits than it is seen with. Then about one value in a
# hundred rounds the other way, which moves a product by up to this many steps times its column's length.
_FLOAT16_FLIPS = 0.5
# A kernel may hold its scales in 16 bits, which moves a value by less than this share of a typical one.
_NARROW_SCALES = 0.01


class LegalResult(Record):
    value: Value
    """The legal result that is nearest to the cell's."""
    may_round_otherwise: bool
    """If the cell's differs from that, a kernel that rounds in a way of its own could be why."""


class ProductCheck:
    """Says which rows to multiply exactly, and finds the legal results from their products."""

    def __init__(self, operand: Value, block_size: int, to_bfloat16: bool, blobs: Blobs) -> None:
        """`operand` is the cell's own. A `block_size` of 0 allows no int8."""
        self._operand = operand
        self._block_size = block_size
        self._may_round = bool(block_size) or to_bfloat16
        self._blobs = blobs

    def rows(self) -> Value:
        """Return the operand's rows and then, if it may be rounded, those that `nearest` needs besides."""
        rows = self._operand_rows()
        parts = [rows]
        if self._may_round:
            rounding = self._round(rows)
            signs = np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES, rows.shape[1]))
            parts += [rounding.rows, np.zeros((1, rows.shape[1])), signs, rounding.steps_at_ties]
        stacked = np.concatenate(parts).astype(arrays.numpy_dtype(self._operand.dtype))
        return arrays.store(stacked, self._blobs)

    def nearest(self, got: Value, products: Value) -> LegalResult:
        """Return the legal result that is nearest to `got`. `products` are the exact ones of `rows`."""
        rows = self._operand_rows()
        shape = (*self._operand.shape[:-1], products.shape[-1])
        stacked = arrays.load_tensor(products, self._blobs)
        nearest = stacked[: len(rows)]
        may_round_otherwise = False
        if self._may_round and got.shape == shape and got.count:
            got_rows = arrays.load_tensor(got, self._blobs).reshape(nearest.shape).astype(np.float32)
            with np.errstate(all="ignore"):
                nearest, may_round_otherwise = self._choose(rows, got_rows, stacked.astype(np.float32))
        value = arrays.store(nearest.reshape(shape).astype(stacked.dtype), self._blobs)
        return LegalResult(value, may_round_otherwise)

    def _operand_rows(self) -> Array:
        operand = arrays.load_tensor(self._operand, self._blobs)
        return operand.reshape(-1, self._operand.shape[-1]).astype(np.float64)

    def _round(self, rows: Array) -> "_Rounding":
        return _to_int8(rows, self._block_size) if self._block_size else _to_bfloat16(rows)

    def _choose(self, rows: Array, got: Array, stacked: Array) -> tuple[Array, bool]:
        """Return the nearer of the exact and the rounded product, and whether another rounding may fit."""
        ends = np.cumsum([len(rows), len(rows), 1, _PROBES])
        exact, rounded, bias, probes, flips = np.split(stacked, ends)
        lengths = np.sqrt(np.mean(np.square(probes - bias), axis=0))
        rounding = self._round(rows)
        room = np.zeros_like(rounded)
        np.add.at(room, rounding.tie_rows, np.abs(flips - bias))
        if self._operand.dtype == "float16":
            room += _FLOAT16_FLIPS * rounding.typical_steps * lengths
        rounds_alike = len(rounding.tie_rows) < _MAX_TIES and _follows(got - exact, rounded - exact)
        rounded = rounded + np.clip(got - rounded, -room, room)
        nearest = rounded if np.linalg.norm(got - rounded) < np.linalg.norm(got - exact) else exact
        if rounds_alike:
            typical = np.sqrt(np.mean(np.square(exact - bias), axis=1, keepdims=True))
            bound = _NARROW_SCALES * (np.abs(exact - bias) + typical)
            return nearest, bool((np.abs(got - rounded) <= bound).all())
        # The coarsest int8 has one scale for a whole row, and each value's error is uniform within a step.
        deviations = np.abs(rows).max(axis=1, keepdims=True) / _STEPS / np.sqrt(12)
        bound = _MAX_DEVIATION * deviations * lengths + 2 * np.spacing(np.abs(exact))
        return nearest, bool((np.abs(got - exact) <= bound).all())


class _Rounding(Record):
    rows: Array
    typical_steps: Array
    """For each row, the root mean square of its steps."""
    tie_rows: Array
    """For each value that lies at a tie, the number of its row."""
    steps_at_ties: Array
    """For each such value, a row that holds one step in its place and is zero elsewhere."""


def _to_bfloat16(rows: Array) -> _Rounding:
    """Round each value to the nearest bfloat16. A tie has one answer, and there are no shared steps."""
    rounded = rows.astype(arrays.numpy_dtype("bfloat16")).astype(np.float64)
    return _Rounding(rounded, np.zeros((len(rows), 1)), np.empty(0, int), rows[:0])


def _to_int8(rows: Array, block_size: int) -> _Rounding:
    """Round each block of each row to whole 127ths of its largest magnitude."""
    width = rows.shape[1]
    peaks = np.maximum.reduceat(np.abs(rows), np.arange(0, width, block_size), axis=1)
    steps = np.repeat(peaks / _STEPS, block_size, axis=1)[:, :width]
    with np.errstate(all="ignore"):
        in_steps = np.where(steps > 0, rows / steps, 0)
        whole = np.rint(in_steps)
        is_tie = 0.5 - np.abs(in_steps - whole) <= _NEAR_A_TIE * np.abs(in_steps)
        rounded = whole * steps
    tie_rows, tie_columns = np.argwhere(is_tie)[:_MAX_TIES].T
    steps_at_ties = np.zeros((len(tie_rows), width))
    steps_at_ties[np.arange(len(tie_rows)), tie_columns] = steps[tie_rows, tie_columns]
    typical_steps = np.sqrt(np.mean(np.square(steps), axis=1, keepdims=True))
    return _Rounding(rounded, typical_steps, tie_rows, steps_at_ties)


def _follows(errors: Array, pattern: Array) -> bool:
    """Whether the errors hold this pattern, whatever else they hold: their slope on it is clearly 1."""
    length = np.linalg.norm(pattern)
    slope = np.vdot(errors, pattern) / length**2
    uncertainty = np.std(errors - slope * pattern) / length
    return bool(abs(slope - 1) + 3 * uncertainty < 0.3)
