"""The operators of ai.onnx.ml that prepare numeric features."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from .operands import as_rows, for_products, require_shape, wide


def binarizer(x: Any, *, threshold: float = 0.0) -> Any:
    return (wide(x) > threshold).astype(x.dtype)


def feature_vectorizer(*inputs: Any, inputdimensions: Sequence[int] = ()) -> Any:
    parts = [as_rows(x).astype(np.float32) for x in inputs]
    if list(inputdimensions) != [part.shape[1] for part in parts]:
        raise NotImplementedError("inputdimensions that are not those of its inputs")
    return np.hstack(parts)


def imputer(
    x: Any,
    *,
    imputed_value_floats: Sequence[float] = (),
    imputed_value_int64s: Sequence[int] = (),
    replaced_value_float: float = 0.0,
    replaced_value_int64: int = 0,
) -> Any:
    if x.dtype.kind == "i":
        imputed = np.array(imputed_value_int64s, x.dtype)
        is_replaced = x == replaced_value_int64
    else:
        imputed = np.array(imputed_value_floats, x.dtype)
        is_replaced = np.isnan(x) if np.isnan(replaced_value_float) else x == replaced_value_float
    return np.where(is_replaced, _for_each_feature("The imputed value", imputed, x), x)


def normalizer(x: Any, *, norm: str = "MAX") -> Any:
    rows = wide(as_rows(x))
    if norm == "MAX":
        divisors = rows.max(axis=1, keepdims=True)
    elif norm in ("L1", "L2"):
        divisors = np.linalg.norm(rows, int(norm[1]), axis=1, keepdims=True)
    else:
        raise NotImplementedError(f"the norm {norm}")
    return (rows / np.where(divisors == 0, 1, divisors)).reshape(x.shape).astype(np.float32)


def scaler(x: Any, *, offset: Sequence[float], scale: Sequence[float]) -> Any:
    """Both steps round to the input's precision, as a tree may split on the result's last bit."""
    offsets = _for_each_feature("offset", np.array(offset, np.float32), x)
    scales = np.array(scale, np.float32)
    require_shape("scale", scales, (len(offset),))
    return ((for_products(x) - offsets) * scales.reshape(offsets.shape)).astype(np.float32)


def _for_each_feature(name: str, values: Any, x: Any) -> Any:
    """Return one value for all features, or one for each, in a shape that broadcasts to the input's."""
    if len(values) == 1:
        return values.reshape(())
    if x.ndim > 2:
        raise NotImplementedError(f"a value for each feature of an input of rank {x.ndim}")
    require_shape(name, values, x.shape[-1:])
    return values


OPERATORS = {
    "Binarizer": binarizer,
    "FeatureVectorizer": feature_vectorizer,
    "Imputer": imputer,
    "Normalizer": normalizer,
    "Scaler": scaler,
}
