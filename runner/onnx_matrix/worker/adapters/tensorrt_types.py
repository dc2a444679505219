"""Between the model's types and an engine's. They differ only where TensorRT lacks the model's."""

from __future__ import annotations

import mmap
from typing import Any, Iterator

import numpy as np

from ..adapter import Unsupported
from ..codec import Raw, bit_width
from .packing import packed, unpacked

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
ONNX_INT64, ONNX_DOUBLE = 7, 11


def _ours(kind: Any) -> str:
    name = {**_NUMPY, **_RAW}.get(kind.name)
    if name is None:
        raise Unsupported(f"TensorRT's type {kind.name} is not one that can be read or written here.")
    return name


def as_input(name: str, item: Any, kind: Any, has_int64: bool) -> Any:
    """An array whose memory is what the engine expects."""
    wanted = _ours(kind)
    if isinstance(item, Raw) and item.dtype == wanted:
        return packed(item)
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
    dtype = _ours(kind)
    bits = bit_width(dtype) if kind.name in _RAW else 8 * np.dtype(dtype).itemsize
    return np.zeros((int(np.prod(shape)) * bits + 7) // 8, np.uint8)


def as_output(buffer: Any, kind: Any, shape: tuple[int, ...]) -> Any:
    if kind.name in _RAW:
        return unpacked(_ours(kind), shape, buffer)
    return buffer.view(_ours(kind)).reshape(shape)


def declared_outputs(path: str) -> dict[str, int]:
    """ONNX's element type of each output, read from the file: NVIDIA's images need not have `onnx`."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        types = {}
        # ModelProto.graph.output, and in each of those .name and .type.tensor_type.elem_type.
        for output in _find(data, (0, len(data)), 7, 12):
            name = "".join(data[start:end].decode() for start, end in _find(data, output, 1))
            types[name] = next((_varint(data, start)[0] for start, _ in _find(data, output, 2, 1, 1)), 0)
        return types


def _find(data: Any, span: tuple[int, int], wanted: int, *deeper: int) -> Iterator[tuple[int, int]]:
    """Where the values lie that a path of field numbers leads to, in protobuf's wire format."""
    place, end = span
    while place < end:
        tag, start = _varint(data, place)
        if tag & 7 == 0:
            place = _varint(data, start)[1]
        elif tag & 7 == 2:
            length, start = _varint(data, start)
            place = start + length
        else:
            place = start + (8 if tag & 7 == 1 else 4)
        if tag >> 3 == wanted:
            yield from _find(data, (start, place), *deeper) if deeper else [(start, place)]


def _varint(data: Any, place: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = data[place]
        value, shift, place = value | (byte & 127) << shift, shift + 7, place + 1
        if byte < 128:
            return value, place
