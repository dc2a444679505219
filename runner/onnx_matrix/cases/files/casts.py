"""Changing a tensor's type without changing a value.

A refusal is a ValueError whose text is the end of a sentence about the tensor.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, is_exotic, is_float, whole_limits

_CHUNK = 1 << 20
# JSON has no spelling for NaN and the infinities, and some writers quote 64-bit integers.
_QUOTED_NUMBER = re.compile(
    r"[+-]?(nan|inf|infinity|(\d+\.?\d*|\.\d+)(e[+-]?\d+)?)", re.IGNORECASE | re.ASCII
)


def without_loss(value: Value, dtype: str, blobs: Blobs) -> Value:
    """Cast a stored tensor to a type that holds each of its values exactly."""
    drops_imaginary_part = value.dtype.startswith("complex") and not dtype.startswith("complex")
    if "string" in (value.dtype, dtype) or drops_imaginary_part:
        raise ValueError(f"that is not {dtype}")
    parts = (arrays.blob_bytes(_cast_exactly(chunk, dtype)) for chunk in arrays.chunks(value, blobs, _CHUNK))
    return Value("tensor", dtype, value.shape, blobs.put_chunks(parts))


def _widen(array: Array) -> Array:
    """Cast a type that numpy compares badly to float32, which holds all its values."""
    name = arrays.dtype_name(array)
    return array.astype(np.float32) if is_exotic(name) or name == "float16" else array


def _cast_exactly(given: Array, dtype: str) -> Array:
    wide = _widen(given)
    with np.errstate(all="ignore"):
        cast = wide.astype(arrays.numpy_dtype(dtype))
        result = _widen(cast)
        if wide.dtype.kind != "c":
            result = result.real
        back = result.astype(wide.dtype)
        both_nan = (back != back) & (wide != wide)
        same = (back == wide) | both_nan
        # A cast that wraps or saturates can be undone by the cast back.
        same &= _is_within_limits(wide, dtype)
        same &= _is_within_limits(result, wide.dtype.name)
    if not same.all():
        raise ValueError(f"{dtype} cannot hold its value {wide[np.argmin(same)].item()!r}")
    return cast


def _is_within_limits(array: Array, dtype: str) -> Array | bool:
    """Which elements lie in the range of an integer type; simply True where all do."""
    if is_float(dtype) or array.dtype.kind == "b":
        return True
    least, most = whole_limits(dtype)
    # As Python numbers, which compare exactly across integers and floats.
    if least <= array.min().item() <= array.max().item() <= most:
        return True
    return np.array([least <= number <= most for number in array.tolist()])


def from_literal(item: Any, dtype: str, blobs: Blobs) -> Value:
    """Nested lists as a tensor. Decimal text has no type of its own, so it may round to a float type."""
    shape, entries = _flatten(item)
    if dtype == "string":
        for entry in entries:
            if not isinstance(entry, str):
                raise ValueError(f"holds {_describe(entry)}, which is not a string")
        return arrays.store(np.array(entries, dtype=object).reshape(shape), blobs)
    numbers = list(_parse_numbers(entries, dtype))
    return arrays.store(to_array(numbers, dtype).reshape(shape), blobs)


def to_array(numbers: list[int | float], dtype: str) -> Array:
    """Numbers as a vector. A float type rounds them, and any other must hold them exactly."""
    return _to_floats(numbers, dtype) if is_float(dtype) else _to_integers(numbers, dtype or "int64")


def _flatten(item: Any) -> tuple[list[int], list[Any]]:
    """The shape of nested lists, and their innermost entries in row order."""
    shape = []
    level = [item]
    while level and all(isinstance(entry, list) for entry in level):
        if len({len(row) for row in level}) > 1:
            raise ValueError("has rows of different lengths")
        shape.append(len(level[0]))
        level = [entry for row in level for entry in row]
    if len(shape) > 32:
        raise ValueError("is nested more than 32 deep")
    return shape, level


def _describe(entry: Any) -> str:
    match entry:
        case None:
            return "null"
        case list():
            return "a list beside single values"
        case dict():
            return "a mapping"
        case Value():
            return "an array"
    return repr(entry)[:60]


def _parse_numbers(entries: list[Any], dtype: str) -> Iterator[int | float]:
    for entry in entries:
        text = entry.strip().lower() if isinstance(entry, str) else ""
        if isinstance(entry, int | float):
            yield entry
        elif dtype == "bool" and text in ("true", "false"):
            yield text == "true"
        elif _QUOTED_NUMBER.fullmatch(text) and len(text) < 100:
            yield int(text) if text.lstrip("+-").isdigit() else finite_float(text)
        else:
            raise ValueError(f"holds {_describe(entry)}, which is not a number")


def finite_float(text: str) -> float:
    """Like `float`, but refuses a number such as 1e999, which that reads as infinity."""
    number = float(text)
    if math.isinf(number) and "inf" not in text.lower():
        raise ValueError(f"holds {text[:60]}, which no float type can")
    return number


def _to_floats(numbers: list[int | float], dtype: str) -> Array:
    try:
        wide = np.array(numbers, np.float64)
    except OverflowError:
        raise ValueError(f"holds a number too large for {dtype}") from None
    with np.errstate(all="ignore"):
        cast = wide.astype(arrays.numpy_dtype(dtype))
        back = cast.real.astype(np.float64)
        # The smallest types saturate, where the others overflow to infinity or NaN.
        is_near = abs(back - wide) <= abs(wide) / 2 + 1
        lost = np.where(np.isfinite(wide), ~is_near, back != wide)
    lost &= ~(np.isnan(wide) & np.isnan(back))
    if lost.any():
        raise ValueError(f"holds {wide[np.argmax(lost)].item()!r}, which {dtype} cannot")
    return cast


def _to_integers(numbers: list[int | float], dtype: str) -> Array:
    least, most = whole_limits(dtype)
    for number in numbers:
        # Above 2^53, reading the text as a float has already rounded it.
        exact = isinstance(number, int) or (number.is_integer() and abs(number) < 2**53)
        if not exact or not least <= number <= most:
            raise ValueError(f"holds {_describe(number)}, which {dtype} cannot")
    wide = np.array([int(number) for number in numbers], np.uint64 if dtype == "uint64" else np.int64)
    return wide.astype(arrays.numpy_dtype(dtype))
