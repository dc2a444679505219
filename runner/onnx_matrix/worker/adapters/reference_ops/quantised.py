"""The operators of com.microsoft that round to integers, or read weights that are quantised in blocks.

The QLinear operators and the integer products reach the reference spelled out in standard operators.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .operands import for_products, plus_bias, require_shape

_WEIGHTS_AT_ONCE = 1 << 17


def quantize_linear(x: Any, scale: Any, zero_point: Any = None, *, axis: int | None = None) -> Any:
    if zero_point is None:
        zero_point = np.zeros(scale.shape, np.uint8)
    if zero_point.dtype.name not in ("int8", "uint8", "int16", "uint16"):
        raise NotImplementedError(f"the type {zero_point.dtype.name}")
    steps = np.rint(for_products(x) / _along(for_products(scale), axis, x)) + _along(zero_point, axis, x)
    limits = np.iinfo(zero_point.dtype)
    return steps.clip(limits.min, limits.max).astype(zero_point.dtype)


def dequantize_linear(x: Any, scale: Any, zero_point: Any = None, *, axis: int | None = None) -> Any:
    steps = x.astype(np.int64)
    if zero_point is not None:
        steps = steps - _along(zero_point.astype(np.int64), axis, x)
    return (steps * _along(scale.astype(np.float64), axis, x)).astype(scale.dtype)


def _along(parameter: Any, axis: int | None, x: Any) -> Any:
    """Return a scale or a zero point in a shape that broadcasts along this axis of `x`."""
    if parameter.size == 1:
        return parameter.reshape(())
    if axis is None:
        raise NotImplementedError("several scales and no axis")
    shape = [1] * x.ndim
    shape[axis] = x.shape[axis]
    return parameter.reshape(shape)


def matmul_nbits(
    a: Any,
    b: Any,
    scales: Any,
    zero_points: Any = None,
    g_idx: Any = None,
    bias: Any = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
    weight_prepacked: int = 0,
) -> Any:
    """The product is exact at every `accuracy_level`, which allows rounding and does not demand it."""
    if g_idx is not None or weight_prepacked or not b.size:
        raise NotImplementedError("g_idx, or weights that are prepacked or omitted")
    if block_size < 16 or block_size & (block_size - 1):
        raise ValueError(f"block_size is {block_size}, and must be a power of two from 16 on.")
    require_shape("A", a, (*a.shape[:-1], K))
    blocks = -(-K // block_size)
    rows = for_products(a).reshape(-1, K)
    packed = b.reshape(N, blocks, block_size * bits // 8)
    factors = scales.reshape(N, blocks, 1).astype(rows.dtype)
    zeros = _zero_points(zero_points, bits, (N, blocks))[..., None].astype(rows.dtype)
    y = np.empty((len(rows), N), rows.dtype)
    step = max(1, _WEIGHTS_AT_ONCE // K)
    for first in range(0, N, step):
        columns = slice(first, first + step)
        weights = _unpacked(packed[columns], bits, rows.dtype)
        weights -= zeros[columns]
        weights *= factors[columns]
        y[:, columns] = rows @ weights.reshape(len(weights), -1)[:, :K].T
    return plus_bias(y, bias).reshape(*a.shape[:-1], N).astype(a.dtype)


def gather_block_quantized(
    data: Any,
    indices: Any,
    scales: Any,
    zero_points: Any = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Any:
    if data.dtype.name not in ("int4", "uint4", "uint8"):
        raise NotImplementedError(f"the type {data.dtype.name}")
    if data.ndim < 2 or gather_axis % data.ndim != 0 or quantize_axis % data.ndim != data.ndim - 1:
        raise NotImplementedError("other axes than the first to gather and the last to quantise")
    if ((indices < -len(data)) | (indices >= len(data))).any():
        raise NotImplementedError("an index that is out of range")
    if data.dtype == np.uint8:
        steps = _unpacked(data[indices], bits, np.float64)
        zeros = _zero_points(zero_points, bits, scales.shape)
    else:
        steps = data[indices].astype(np.float64)
        zeros = np.zeros(scales.shape, np.int8) if zero_points is None else zero_points
    blocks = np.arange(steps.shape[-1]) // block_size
    require_shape("scales", scales, (*data.shape[:-1], blocks[-1] + 1))
    centred = steps - zeros[indices][..., blocks].astype(np.float64)
    return (centred * scales[indices][..., blocks].astype(np.float64)).astype(scales.dtype)


def _zero_points(given: Any, bits: int, shape: tuple[int, ...]) -> Any:
    """Return one zero point for each block. Bytes hold several, and each row begins a new byte."""
    if given is None:
        return np.broadcast_to(np.float32(2 ** (bits - 1)), shape)
    if given.dtype != np.uint8:
        return given.reshape(shape)
    packed = given.reshape(*shape[:-1], -(-shape[-1] * bits // 8))
    return _unpacked(packed, bits, np.uint8)[..., : shape[-1]]


def _unpacked(packed: Any, bits: int, dtype: Any) -> Any:
    """Return the numbers that bytes hold along the last axis, the lowest bits first."""
    if bits not in (2, 4, 8):
        raise NotImplementedError(f"{bits} bits")
    contents = (np.arange(256)[:, None] >> np.arange(0, 8, bits)) & (2**bits - 1)
    numbers = np.take(contents.astype(dtype), packed, axis=0)
    return numbers.reshape(*packed.shape[:-1], packed.shape[-1] * 8 // bits)


OPERATORS = {
    "DequantizeLinear": dequantize_linear,
    "GatherBlockQuantized": gather_block_quantized,
    "MatMulNBits": matmul_nbits,
    "QuantizeLinear": quantize_linear,
}
