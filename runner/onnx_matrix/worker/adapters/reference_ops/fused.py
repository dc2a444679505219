"""The operators of com.microsoft that stand for a few standard ones: activations, products and distances."""

from __future__ import annotations

import math
from typing import Any, Sequence

import numpy as np
from onnx.reference.ops.op_conv import Conv

from . import activations
from .operands import for_products, plus_bias, require_shape, wide


def gelu(x: Any) -> Any:
    return activations.gelu(wide(x)).astype(x.dtype)


def bias_gelu(x: Any, bias: Any) -> Any:
    return activations.gelu(plus_bias(wide(x), bias)).astype(x.dtype)


def fast_gelu(x: Any, bias: Any = None) -> Any:
    total = plus_bias(wide(x), bias)
    inner = math.sqrt(2 / math.pi) * total * (1 + 0.044715 * total * total)
    # This is (1 + tanh(inner)) / 2, in a form that does not cancel.
    return (total * activations.sigmoid(2 * inner)).astype(x.dtype)


def quick_gelu(x: Any, *, alpha: float = 1.702) -> Any:
    return (wide(x) * activations.sigmoid(alpha * wide(x))).astype(x.dtype)


def fused_matmul(
    a: Any,
    b: Any,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Any:
    if (transBatchA or transBatchB) and not a.ndim == b.ndim > 2:
        raise NotImplementedError("transposed batches of operands that have none, or differ in rank")
    product = _arranged(a, transA, transBatchA) @ _arranged(b, transB, transBatchB)
    return np.asarray(alpha * product).astype(a.dtype)


def _arranged(operand: Any, transpose: int, transpose_batch: int) -> Any:
    if transpose_batch:
        operand = np.moveaxis(operand, 0, -2)
    if transpose and operand.ndim > 1:
        operand = operand.swapaxes(-1, -2)
    return for_products(operand)


def fused_gemm(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
) -> Any:
    if a.ndim != 2 or b.ndim != 2:
        raise ValueError("FusedGemm takes two matrices.")
    total = alpha * wide(_arranged(a, transA, 0) @ _arranged(b, transB, 0))
    if c is not None and beta != 0:
        total += beta * wide(c)
    return _activated(total, activation, [activation_alpha], [activation_beta]).astype(a.dtype)


def fused_conv(
    x: Any,
    w: Any,
    bias: Any = None,
    addend: Any = None,
    *,
    activation: str = "",
    activation_params: Sequence[float] = (),
    **geometry: Any,
) -> Any:
    unknown = geometry.keys() - {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}
    if unknown:
        raise NotImplementedError(f"the attribute {min(unknown)}")
    operands = [for_products(operand) for operand in (x, w, bias) if operand is not None]
    total = wide(Conv.eval(*operands, **geometry))
    require_shape("Z", addend, total.shape)
    if addend is not None:
        total += wide(addend)
    return _activated(total, activation, activation_params[:1], activation_params[1:]).astype(x.dtype)


def _activated(total: Any, name: str, alphas: Sequence[Any], betas: Sequence[Any]) -> Any:
    if not name:
        return total
    return activations.named(name, iter(alphas), iter(betas))(total)


def cdist(a: Any, b: Any, *, metric: str = "sqeuclidean") -> Any:
    if metric not in ("euclidean", "sqeuclidean"):
        raise NotImplementedError(f"the metric {metric}")
    require_shape("A", a, (len(a), b.shape[1]))
    points = wide(b)
    squares = np.reshape([np.square(points - row).sum(axis=1) for row in wide(a)], (len(a), len(b)))
    return (np.sqrt(squares) if metric == "euclidean" else squares).astype(a.dtype)


OPERATORS = {
    "BiasGelu": bias_gelu,
    "CDist": cdist,
    "FastGelu": fast_gelu,
    "FusedConv": fused_conv,
    "FusedGemm": fused_gemm,
    "FusedMatMul": fused_matmul,
    "Gelu": gelu,
    "QuickGelu": quick_gelu,
    "TransposeMatMul": fused_matmul,
}
