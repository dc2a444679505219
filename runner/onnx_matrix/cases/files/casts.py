"""Changing a tensor's type without changing a value. A refusal is a ValueError that ends a sentence."""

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
    if "string" in (value.dtype, dtype) or (value.dtype.startswith("complex") > dtype.startswith("complex")):
        raise ValueError(f"that is not {dtype}")
    parts = (arrays.blob_bytes(_exactly(chunk, dtype)) for chunk in arrays.chunks(value, blobs, _CHUNK))
    return Value("tensor", dtype, value.shape, blobs.put_chunks(parts))


def _widened(array: Array) -> Array:
    name = arrays.dtype_name(array)
    return array.astype(np.float32) if is_exotic(name) or name == "float16" else array


def _exactly(given: Array, dtype: str) -> Array:
    wide = _widened(given)
    with np.errstate(all="ignore"):
        cast = wide.astype(arrays.numpy_dtype(dtype))
        there = _widened(cast)
        there = there if wide.dtype.kind == "c" else there.real
        back = there.astype(wide.dtype)
        same = (back == wide) | ((back != back) & (wide != wide))
        # A cast that wraps or saturates can be undone by the cast back.
        for array, name in ((wide, dtype), (there, wide.dtype.name)):
            if not is_float(name) and array.dtype.kind != "b":
                least, most = whole_limits(name)
                if not least <= array.min().item() <= array.max().item() <= most:
                    same &= np.array([least <= number <= most for number in array.tolist()])
    if not same.all():
        raise ValueError(f"{dtype} cannot hold its value {wide[np.argmin(same)].item()!r}")
    return cast


def from_literal(item: Any, dtype: str, blobs: Blobs) -> Value:
    """Nested lists as a tensor. Decimal text has no type of its own, so it may round to a float type."""
    shape, level = [], [item]
    while level and all(isinstance(entry, list) for entry in level):
        if len({len(entry) for entry in level}) > 1:
            raise ValueError("has rows of different lengths")
        shape.append(len(level[0]))
        level = [member for entry in level for member in entry]
    if len(shape) > 32:
        raise ValueError("is nested more than 32 deep")
    if dtype == "string":
        for entry in level:
            if not isinstance(entry, str):
                raise ValueError(f"holds {_shown(entry)}, which is not a string")
        return arrays.store(np.array(level, dtype=object).reshape(shape), blobs)
    numbers = list(_numbers(level, dtype))
    array = _floats(numbers, dtype) if is_float(dtype) else _wholes(numbers, dtype or "int64")
    return arrays.store(array.reshape(shape), blobs)


def _shown(entry: Any) -> str:
    if entry is None or isinstance(entry, list | dict | Value):
        return {list: "a list beside single values", dict: "a mapping", Value: "an array"}.get(
            type(entry), "null"
        )
    return repr(entry)[:60]


def _numbers(entries: list[Any], dtype: str) -> Iterator[int | float]:
    for entry in entries:
        text = entry.strip().lower() if isinstance(entry, str) else ""
        if isinstance(entry, int | float):
            yield entry
        elif dtype == "bool" and text in ("true", "false"):
            yield text == "true"
        elif _QUOTED_NUMBER.fullmatch(text) and len(text) < 100:
            yield int(text) if text.lstrip("+-").isdigit() else finite_float(text)
        else:
            raise ValueError(f"holds {_shown(entry)}, which is not a number")


def finite_float(text: str) -> float:
    """Python reads 1e999 as infinity."""
    number = float(text)
    if math.isinf(number) and "inf" not in text.lower():
        raise ValueError(f"holds {text[:60]}, which no float type can")
    return number


def _floats(numbers: list[int | float], dtype: str) -> Array:
    try:
        wide = np.array(numbers, np.float64)
    except OverflowError:
        raise ValueError(f"holds a number too large for {dtype}") from None
    with np.errstate(all="ignore"):
        cast = wide.astype(arrays.numpy_dtype(dtype))
        back = cast.real.astype(np.float64)
        # The smallest types saturate, where the others overflow to infinity or NaN.
        lost = np.where(np.isfinite(wide), ~(abs(back - wide) <= abs(wide) / 2 + 1), back != wide)
    if (lost := lost & ~(np.isnan(wide) & np.isnan(back))).any():
        raise ValueError(f"holds {wide[np.argmax(lost)].item()!r}, which {dtype} cannot")
    return cast


def _wholes(numbers: list[int | float], dtype: str) -> Array:
    least, most = whole_limits(dtype)
    for number in numbers:
        # Above 2^53, reading the text as a float has already rounded it.
        exact = isinstance(number, int) or (number.is_integer() and abs(number) < 2**53)
        if not exact or not least <= number <= most:
            raise ValueError(f"holds {_shown(number)}, which {dtype} cannot")
    wide = np.array([int(number) for number in numbers], np.uint64 if dtype == "uint64" else np.int64)
    return wide.astype(arrays.numpy_dtype(dtype))
