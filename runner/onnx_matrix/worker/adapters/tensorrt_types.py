"""Between the model's types and an engine's. They differ only where TensorRT lacks the model's."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..adapter import Unsupported
from ..codec import Raw
from .packed_types import bit_width, pack, unpack

_NUMPY = {
    "FLOAT": "float32",
    "HALF": "float16",
    "INT8": "int8",
    "INT32": "int32",
    "INT64": "int64",
    "UINT8": "uint8",
    "BOOL": "bool",
}
_RAW = {
    "BF16": "bfloat16",
    "FP8": "float8_e4m3fn",
    "INT4": "int4",
    "FP4": "float4_e2m1fn",
    "E8M0": "float8_e8m0fnu",
}
ONNX_INT64 = 7
ONNX_DOUBLE = 11


def _dtype_of(kind: Any) -> str:
    name = {**_NUMPY, **_RAW}.get(kind.name)
    if name is None:
        raise Unsupported(f"TensorRT's type {kind.name} is not one that can be read or written here.")
    return name


def as_input(name: str, item: Any, kind: Any, has_int64: bool) -> Any:
    """Return an array whose memory is what the engine expects."""
    wanted = _dtype_of(kind)
    if isinstance(item, Raw) and item.dtype == wanted:
        return pack(item)
    if not isinstance(item, (Raw, np.ndarray)):
        raise Unsupported(f"TensorRT takes only tensors, and the input {name} is not one.")
    given = str(item.dtype)
    if isinstance(item, np.ndarray) and given == wanted:
        return np.require(item, requirements="C")
    if isinstance(item, np.ndarray) and (given, wanted) == ("int64", "int32") and not has_int64:
        narrow = item.astype(np.int32, order="C")
        if np.array_equal(narrow, item):
            return narrow
        raise Unsupported(f"This release of TensorRT has no int64, and the input {name} does not fit int32.")
    raise Unsupported(f"TensorRT would take the {given} input {name} as {wanted}.")


def buffer_for(kind: Any, shape: tuple[int, ...]) -> Any:
    dtype = _dtype_of(kind)
    bits = bit_width(dtype) if kind.name in _RAW else 8 * np.dtype(dtype).itemsize
    return np.zeros((int(np.prod(shape)) * bits + 7) // 8, np.uint8)


def as_output(buffer: Any, kind: Any, shape: tuple[int, ...]) -> Any:
    if kind.name in _RAW:
        return unpack(_dtype_of(kind), shape, buffer)
    return buffer.view(_dtype_of(kind)).reshape(shape)
