"""The activation functions that recurrent and fused operators name in their attributes."""

from __future__ import annotations

import math
from typing import Any, Callable, Iterator

import numpy as np

Activation = Callable[[Any], Any]


def sigmoid(x: Any) -> Any:
    return np.exp(-np.logaddexp(0, -x))


def softmax(x: Any) -> Any:
    """Return the softmax along the last axis."""
    powers = np.exp(x - x.max(axis=-1, keepdims=True, initial=-np.inf))
    return powers / powers.sum(axis=-1, keepdims=True)


def gelu(x: Any) -> Any:
    complements = map(math.erfc, (-x / math.sqrt(2)).ravel().tolist())
    return 0.5 * x * np.fromiter(complements, np.float64, x.size).reshape(x.shape)


# Each function, and the defaults of its alpha and beta as far as it has them. None is no default.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], tuple[float | None, ...]]] = {
    "affine": (lambda x, alpha, beta: alpha * x + beta, (1.0, 0.0)),
    "clip": (np.clip, (None, None)),
    "elu": (lambda x, alpha: np.where(x >= 0, x, alpha * np.expm1(x)), (1.0,)),
    "hardsigmoid": (lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1), (0.2, 0.5)),
    "leakyrelu": (lambda x, alpha: np.where(x >= 0, x, alpha * x), (0.01,)),
    "relu": (lambda x: np.maximum(x, 0), ()),
    "scaledtanh": (lambda x, alpha, beta: alpha * np.tanh(beta * x), (None, None)),
    "sigmoid": (sigmoid, ()),
    "softplus": (lambda x: np.logaddexp(0, x), ()),
    "softsign": (lambda x: x / (1 + np.abs(x)), ()),
    "tanh": (np.tanh, ()),
    "thresholdedrelu": (lambda x, alpha: np.where(x >= alpha, x, 0), (1.0,)),
}


def named(name: str, alphas: Iterator[Any], betas: Iterator[Any]) -> Activation:
    """Return the function of this name. It consumes an alpha and a beta only if it has them."""
    if name.lower() not in _FUNCTIONS:
        raise NotImplementedError(f"the activation {name}")
    function, defaults = _FUNCTIONS[name.lower()]
    parameters = [next(given, default) for given, default in zip((alphas, betas), defaults)]
    if any(parameter is None for parameter in parameters):
        raise NotImplementedError(f"{name} without its parameters")
    return lambda x: function(x, *parameters)
