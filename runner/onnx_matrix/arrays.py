"""Values to numpy arrays and back."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnx_matrix.errors import StoredFileError
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, bit_width, is_exotic

Array = NDArray[Any]


def numpy_dtype(name: str) -> "np.dtype[Any]":
    if name == "string":
        return np.dtype(object)
    if is_exotic(name):
        import ml_dtypes  # slow to import, and seldom needed

        exotic: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
        return exotic
    return np.dtype(name)


def mantissa_bits(name: str) -> int:
    if not is_exotic(name):
        return int(np.finfo(name).nmant)
    import ml_dtypes

    finfo: Any = ml_dtypes.finfo
    return int(finfo(numpy_dtype(name)).nmant)


def dtype_name(array: Array) -> str:
    return "string" if array.dtype.kind in "OUST" else array.dtype.name


def store(item: Any, blobs: Blobs) -> Value:
    """Store an array, a list (a sequence), a dict (a map) or None (an empty optional)."""
    if item is None:
        return Value("none")
    if isinstance(item, list | tuple):
        return Value("sequence", items=tuple(store(member, blobs) for member in item))
    if isinstance(item, dict):
        return _store_map(item, blobs)
    array = np.asarray(item)
    dtype = dtype_name(array)
    if dtype == "string":
        texts = [_as_text(element) for element in array.ravel().tolist()]
        return Value("tensor", dtype, array.shape, blobs.put(json.dumps(texts).encode()))
    return Value("tensor", dtype, array.shape, blobs.put(_flat_bytes(array).data))


def _store_map(mapping: dict[Any, Any], blobs: Blobs) -> Value:
    keys = sorted(mapping)
    has_text_keys = bool(keys) and isinstance(keys[0], str | bytes)
    key_tensor = store(np.array(keys, dtype=object if has_text_keys else np.int64), blobs)
    members = [store(mapping[key], blobs) for key in keys]
    return Value("map", items=(key_tensor, *members))


def _as_text(element: object) -> str:
    return element.decode("utf-8", "surrogateescape") if isinstance(element, bytes) else str(element)


def blob_bytes(array: Array) -> bytes:
    """What a blob holds for an array of numbers, or for a run of its elements."""
    return _flat_bytes(array).tobytes()


def _flat_bytes(array: Array) -> Array:
    dtype = dtype_name(array)
    flat = np.ascontiguousarray(array, dtype=numpy_dtype(dtype)).reshape(-1).view(np.uint8)
    # ml_dtypes ignores the spare bits of a narrow element, so equal values could differ in them.
    return flat & np.uint8(2 ** bit_width(dtype) - 1) if bit_width(dtype) < 8 else flat


def load(value: Value, blobs: Blobs) -> Any:
    """The inverse of `store`, whole in memory."""
    if value.kind == "tensor":
        return load_tensor(value, blobs)
    members = [load(item, blobs) for item in value.items]
    if value.kind == "map":
        return dict(zip(members[0].tolist(), members[1:], strict=True))
    return members if value.kind == "sequence" else None


def load_tensor(value: Value, blobs: Blobs) -> Array:
    if value.dtype == "string":
        texts = json.loads(blobs.checked_path(value.blob).read_bytes())
        return np.array(texts, dtype=object).reshape(value.shape)
    return window(value, blobs, 0, value.count).reshape(value.shape)


def cast_floats(value: Value, dtype: str, blobs: Blobs, *, may_overflow: bool) -> Value:
    """Round a tensor of floats to another float type.

    Unless `may_overflow`, a tensor with an element too large for `dtype` is returned as it is.
    """
    if value.dtype == dtype:
        return value
    before = load_tensor(value, blobs)
    with np.errstate(all="ignore"):
        after = before.astype(numpy_dtype(dtype))
    if may_overflow or np.array_equal(np.isinf(before), np.isinf(after)):
        return replace(store(after, blobs), items=value.items)
    return value


def window(value: Value, blobs: Blobs, start: int, count: int) -> Array:
    """`count` elements of a tensor of numbers, flat, from `start` on."""
    dtype = numpy_dtype(value.dtype)
    path = blobs.checked_path(value.blob)
    raw = np.fromfile(path, np.uint8, count * dtype.itemsize, offset=start * dtype.itemsize)
    if raw.size != count * dtype.itemsize:
        raise _too_short_error(value, blobs)
    return raw.view(dtype)


def chunks(value: Value, blobs: Blobs, size: int) -> Iterator[Array]:
    """A tensor's elements, flat, `size` at a time. Each chunk is valid until the next is asked for."""
    if value.dtype == "string":
        texts = load_tensor(value, blobs).reshape(-1)
        for start in range(0, texts.size, size):
            yield texts[start : start + size]
        return
    dtype = numpy_dtype(value.dtype)
    buffer = np.empty(min(size, value.count) * dtype.itemsize, np.uint8)
    with blobs.checked_path(value.blob).open("rb") as file:
        for start in range(0, value.count, size):
            part = buffer[: min(size, value.count - start) * dtype.itemsize]
            if file.readinto(part.data) != part.size:
                raise _too_short_error(value, blobs)
            yield part.view(dtype)


def _too_short_error(value: Value, blobs: Blobs) -> StoredFileError:
    return StoredFileError(
        f"{blobs.path(value.blob)} is too short for a {value.describe()}.", "Delete it and run again."
    )
