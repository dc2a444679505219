"""The operators of ai.onnx.ml that look up keys, or that read and write maps."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from .operands import as_rows, require_shape
from .scores import class_labels

_NAN = object()  # stands for any NaN among a dict's keys
_CAST_TYPES = {"TO_FLOAT": np.float32, "TO_INT64": np.int64, "TO_STRING": object}


def label_encoder(
    x: Any,
    *,
    opset: int,
    classes_strings: Sequence[str] = (),
    keys_floats: Sequence[float] = (),
    keys_int64s: Sequence[int] = (),
    keys_strings: Sequence[str] = (),
    keys_tensor: Any = None,
    values_floats: Sequence[float] = (),
    values_int64s: Sequence[int] = (),
    values_strings: Sequence[str] = (),
    values_tensor: Any = None,
    default_float: float = -0.0,
    default_int64: int = -1,
    default_string: str = "_Unused",
    default_tensor: Any = None,
) -> Any:
    if opset == 1:
        return category_mapper(
            x,
            cats_strings=classes_strings,
            cats_int64s=range(len(classes_strings)),
            default_int64=default_int64,
            default_string=default_string,
        )
    keys = _the_one_set(keys_floats, keys_int64s, keys_strings, keys_tensor)
    values = _the_one_set(values_floats, values_int64s, values_strings, values_tensor)
    default = {"f": default_float, "i": default_int64, "O": default_string}[values.dtype.kind]
    if default_tensor is not None:
        default = default_tensor.item()
    if opset >= 4:
        return _looked_up(x, keys, values, default)
    _require_distinct(keys)
    if keys.dtype.kind == "f":
        _require_same_bits(x, keys)
    return _looked_up(x, keys, values, default)


def category_mapper(
    x: Any,
    *,
    cats_strings: Sequence[str],
    cats_int64s: Sequence[int],
    default_int64: int = -1,
    default_string: str = "_Unused",
) -> Any:
    strings = np.array(cats_strings, object)
    integers = np.array(cats_int64s, np.int64)
    if _is_text(x):
        _require_distinct(strings)
        return _looked_up(x, strings, integers, default_int64)
    _require_distinct(integers)
    return _looked_up(x, integers, strings, default_string)


def one_hot_encoder(
    x: Any, *, cats_int64s: Sequence[int] = (), cats_strings: Sequence[str] = (), zeros: int = 1
) -> Any:
    categories = class_labels(cats_int64s, cats_strings)
    _require_distinct(categories)
    columns = np.arange(len(categories))
    found = _looked_up(x if _is_text(x) else x.astype(np.int64), categories, columns, -1)
    if not zeros and (found < 0).any():
        raise ValueError("OneHotEncoder is given an unknown category, and `zeros` is 0.")
    return (found[..., None] == columns).astype(np.float32)


def zip_map(
    x: Any, *, classlabels_int64s: Sequence[int] = (), classlabels_strings: Sequence[str] = ()
) -> Any:
    labels = class_labels(classlabels_int64s, classlabels_strings)
    _require_distinct(labels)
    rows = as_rows(x).astype(np.float32)
    require_shape("The input of ZipMap", rows, (len(rows), len(labels)))
    return [dict(zip(labels.tolist(), row)) for row in rows]


def dict_vectorizer(
    x: dict[Any, Any], *, int64_vocabulary: Sequence[int] = (), string_vocabulary: Sequence[str] = ()
) -> Any:
    """The result is one row and unknown keys are dropped, as exporters expect."""
    if not x:
        raise NotImplementedError("an empty map, whose type is unknown")
    keys = np.array(list(x), object if string_vocabulary else np.int64)
    values = np.hstack(list(x.values()))
    vocabulary = class_labels(int64_vocabulary, string_vocabulary)
    return _looked_up(vocabulary[None], keys, values, "" if _is_text(values) else 0)


def cast_map(
    x: dict[int, Any], *, cast_to: str = "TO_FLOAT", map_form: str = "DENSE", max_map: int = 1
) -> Any:
    """The result is one row, as that of DictVectorizer is."""
    keys = sorted(x)
    values = [np.asarray(x[key]).item() for key in keys]
    if map_form == "SPARSE":
        if not all(0 <= key < max_map for key in keys):
            raise NotImplementedError(f"a key outside 0 to {max_map - 1}")
        by_key = dict(zip(keys, values))
        values = [by_key.get(key, 0) for key in range(max_map)]
    if cast_to == "TO_STRING" and not all(isinstance(value, str) for value in values):
        raise NotImplementedError("numbers or padding as text, whose form is unspecified")
    return np.array([values], object).astype(_CAST_TYPES[cast_to])


def _looked_up(x: Any, keys: Any, values: Any, default: Any) -> Any:
    """Return the value for each element of `x`. A NaN matches a NaN, and the last of equal keys counts."""
    require_shape("The list of values", values, keys.shape)
    if _is_text(x) != _is_text(keys):
        raise ValueError("The input and the keys have different types.")
    positions = {key: position for position, key in enumerate(_hashable(keys))}
    found = np.array([positions.get(item, -1) for item in _hashable(x)], np.int64)
    with_default = np.concatenate([values, np.array([default], values.dtype)])
    return with_default[found].reshape(x.shape)


def _hashable(array: Any) -> list[Any]:
    return [item if item == item else _NAN for item in array.ravel().tolist()]


def _is_text(array: Any) -> bool:
    return array.dtype.kind in "OU"


def _require_distinct(keys: Any) -> None:
    if len(set(_hashable(keys))) < len(keys):
        raise NotImplementedError("a repeated key")


def _require_same_bits(x: Any, keys: Any) -> None:
    """Decline where equal values have other bits. Opset 2 compares bits, but exporters mean -0 to match 0."""
    by_value = _looked_up(x, keys, np.ones(len(keys), bool), False)
    by_bits = np.isin(x.astype(np.float32).view(np.uint32), keys.view(np.uint32))
    if (by_value & ~by_bits).any():
        raise NotImplementedError("a zero or a NaN that has other bits than its key")


def _the_one_set(
    floats: Sequence[float], integers: Sequence[int], strings: Sequence[str], tensor: Any
) -> Any:
    """Return whichever of four attributes is set, as a vector."""
    if tensor is not None:
        return tensor.astype(object).ravel() if _is_text(tensor) else tensor.ravel()
    if floats:
        return np.array(floats, np.float32)
    if not integers and not strings:
        raise NotImplementedError("no keys")
    return class_labels(integers, strings)


OPERATORS = {
    "CastMap": cast_map,
    "CategoryMapper": category_mapper,
    "DictVectorizer": dict_vectorizer,
    "LabelEncoder": label_encoder,
    "OneHotEncoder": one_hot_encoder,
    "ZipMap": zip_map,
}
