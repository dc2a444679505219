"""Operators that onnx.reference lacks or gets wrong, written from their specifications.

Each family is a module whose `OPERATORS` are plain functions, as `operator_classes.py` describes them.
"""

from __future__ import annotations

import functools
import importlib
from typing import Any

# The modules of each domain. They are imported only for a model that uses the domain.
_FAMILIES = {
    "": ("pools", "recurrent", "rms_normalization", "transposed_convolution"),
    "ai.onnx.ml": ("encoders", "features", "linear_models", "support_vectors", "trees"),
    "com.microsoft": (
        "attention",
        "fused",
        "grouped_attention",
        "normalization",
        "quantised",
        "rotary",
        "text",
    ),
}


@functools.lru_cache(maxsize=None)
def operators(domain: str) -> list[Any]:
    """Return the classes of a domain's operators, for the evaluator's `new_ops`."""
    from .operator_classes import operator_class

    classes = []
    for family in _FAMILIES.get(domain, ()):
        module = importlib.import_module(f".{family}", __name__)
        classes += [operator_class(domain, name, function) for name, function in module.OPERATORS.items()]
    return classes
