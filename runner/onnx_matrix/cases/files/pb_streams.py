"""Copying a large tensor between a `.pb` file and the blob store in pieces.

protobuf would hold it in memory twice, so this reads and writes the little wire format that it takes.
"""

import itertools
import math
import os
from pathlib import Path
from typing import IO, NamedTuple

from onnx_matrix import storage
from onnx_matrix.graph import tensors
from onnx_matrix.graph.proto import pb
from onnx_matrix.storage import Blobs
from onnx_matrix.values import DTYPES, Value, bit_width, item_size

_STREAM_ABOVE = 8 << 20
_MAX_FIELDS_BEFORE_DATA = 1000
# Wire types.
_VARINT = 0
_LENGTH_DELIMITED = 2
# Field numbers. The packed fields float_data and double_data hold the same bytes as raw_data would.
_RAW_DATA = 9
_PACKED_FIELDS = {4: ("float32", "complex64"), 10: ("float64", "complex128")}


class _DataField(NamedTuple):
    number: int
    start: int
    """Of the field's tag in the file."""
    offset: int
    """Of its data."""
    size: int


def read_if_large(path: Path, blobs: Blobs) -> tuple[str, Value] | None:
    """The name and value of a large tensor; None if the file is small or must be parsed whole."""
    file_size = path.stat().st_size
    if file_size <= _STREAM_ABOVE:
        return None
    with path.open("rb") as file:
        field = _find_data_field(file, file_size)
        if field is None:
            return None
        if field.offset + field.size > file_size:
            raise ValueError("cut short")
        file.seek(0)
        before = file.read(field.start)
        file.seek(field.offset + field.size)
        tensor = pb.TensorProto.FromString(before + file.read())
    if not _is_blob(field, tensor):
        return None
    blob = blobs.put_chunks(storage.read_chunks(path, field.offset, field.size))
    return tensor.name, Value("tensor", DTYPES[tensor.data_type], tuple(tensor.dims), blob)


def is_worth_streaming(tensor: Value) -> bool:
    return _has_whole_bytes(tensor.dtype) and tensor.count * item_size(tensor.dtype) > _STREAM_ABOVE


def write(path: Path, name: str, tensor: Value, blobs: Blobs) -> None:
    head = tensors.without_data(name, tensor).SerializeToString()
    head += _encode_varint(_RAW_DATA << 3 | _LENGTH_DELIMITED)
    head += _encode_varint(tensor.count * item_size(tensor.dtype))
    storage.write_pieces(path, itertools.chain([head], storage.read_chunks(blobs.path(tensor.blob))))


def _has_whole_bytes(dtype: str) -> bool:
    return dtype != "string" and bit_width(dtype) >= 8


def _find_data_field(file: IO[bytes], file_size: int) -> _DataField | None:
    for _ in range(_MAX_FIELDS_BEFORE_DATA):
        start = file.tell()
        number, wire_type = divmod(_read_varint(file), 8)
        size = _read_varint(file)  # or a varint field's value
        if wire_type == _LENGTH_DELIMITED:
            if number == _RAW_DATA or number in _PACKED_FIELDS:
                return _DataField(number, start, file.tell(), size)
            file.seek(size, os.SEEK_CUR)
        elif wire_type != _VARINT:
            return None
        if file.tell() >= file_size:
            return None
    return None


def _is_blob(field: _DataField, tensor: "pb.TensorProto") -> bool:
    """Whether the field holds all the tensor's elements, as a blob would."""
    dtype = DTYPES[tensor.data_type]
    if not _has_whole_bytes(dtype) or min(tensor.dims, default=0) < 0:
        return False
    if field.number != _RAW_DATA and dtype not in _PACKED_FIELDS[field.number]:
        return False
    return field.size == math.prod(tensor.dims) * item_size(dtype)


def _read_varint(file: IO[bytes]) -> int:
    number = 0
    for shift in range(0, 63, 7):
        byte = file.read(1)[0]
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number
    raise ValueError("too long for a size")


def _encode_varint(number: int) -> bytes:
    if number < 0x80:
        return bytes([number])
    return bytes([number & 0x7F | 0x80]) + _encode_varint(number >> 7)
