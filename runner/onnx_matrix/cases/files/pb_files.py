"""Values in ONNX's own `.pb` files."""

import itertools
import json
import math
import os
import struct
from pathlib import Path
from typing import IO, Any

from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from onnx_matrix import storage
from onnx_matrix.errors import InputError
from onnx_matrix.graph import tensors
from onnx_matrix.graph.external_data import is_external
from onnx_matrix.graph.proto import containers, pb
from onnx_matrix.storage import Blobs
from onnx_matrix.values import DTYPES, Value, bit_width, item_size

LFS_POINTER = b"version https://git-lfs"
_RAW_DATA = 9
# The packed fields float_data and double_data hold the same bytes as raw_data would.
_BULK_FIELDS = {_RAW_DATA: None, 4: ("float32", "complex64"), 10: ("float64", "complex128")}
_STREAM_ABOVE = 8 << 20
_MAX_WITHOUT_DATA = 1 << 16
# A container's elem_type for each kind of member.
_MEMBER_TYPES = {"tensor": 1, "sequence": 3, "map": 4, "optional": 5}


def read(path: Path, kind: str, blobs: Blobs) -> tuple[str, Value]:
    """The name in the file, and its value. `kind` is the port's: a file does not say what it holds."""
    try:
        if kind == "tensor" and path.stat().st_size > _STREAM_ABOVE and (streamed := _streamed(path, blobs)):
            return streamed
        data = path.read_bytes()
        if data.startswith(LFS_POINTER):
            raise InputError(f"{path} is a Git LFS pointer, not the file itself.", "Run `git lfs pull`.")
        message = _message_class(kind).FromString(data)
        # A tensor would otherwise parse as a sequence with nothing in it.
        if kind != "tensor" and len(UnknownFieldSet(message)):
            raise ValueError("fields of another message")
        return message.name, _from_message(message, kind, blobs, path.parent)
    except OSError as error:
        if error.filename != str(path):
            raise
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    except (DecodeError, ValueError, TypeError, KeyError, IndexError):
        raise InputError(f"{path} is truncated or is not an ONNX {kind}.", "Save it again.") from None


def external_files(path: Path) -> list[Path]:
    """Where a tensor's file says that its data lies, if it is not in the file."""
    if path.stat().st_size > _MAX_WITHOUT_DATA:
        return []
    try:
        tensor = pb.TensorProto.FromString(path.read_bytes())
    except DecodeError:
        return []
    return [path.parent / str(entry.value) for entry in tensor.external_data if entry.key == "location"]


def _message_class(kind: str) -> Any:
    if kind == "tensor":
        return pb.TensorProto
    return getattr(containers(), {k: f"{k.title()}Proto" for k in _MEMBER_TYPES}[kind])


def from_tensor(tensor: "pb.TensorProto", blobs: Blobs, folder: Path) -> Value:
    if is_external(tensor):
        from onnx import checker, external_data_helper

        try:
            external_data_helper.load_external_data_for_tensor(tensor, str(folder))
        except (checker.ValidationError, OSError) as error:
            raise InputError(
                f"Cannot read the external data of '{tensor.name}' in {folder}: {error}",
                "Put it beside the .pb file.",
            ) from None
    return Value("tensor", DTYPES[tensor.data_type], tuple(tensor.dims), blobs.put(tensors.blob_of(tensor)))


def _from_message(message: Any, kind: str, blobs: Blobs, folder: Path) -> Value:
    if kind == "tensor":
        return from_tensor(message, blobs, folder)
    if kind == "map":
        keys = [key.decode("utf-8", "surrogateescape") for key in message.string_keys] or list(message.keys)
        members = _from_message(message.values, "sequence", blobs, folder).items
        return map_of(dict(zip(keys, members, strict=True)), blobs)
    found = []
    for member in _MEMBER_TYPES:
        if kind == "sequence":
            found += [(entry, member) for entry in getattr(message, f"{member}_values")]
        elif message.HasField(f"{member}_value"):
            found.append((getattr(message, f"{member}_value"), member))
    items = tuple(_from_message(entry, member, blobs, folder) for entry, member in found)
    if kind == "sequence":
        return Value("sequence", items=items)
    return items[0] if items else Value("none")


def map_of(members: dict[Any, Value], blobs: Blobs) -> Value:
    keys = sorted(members)
    named = bool(keys) and isinstance(keys[0], str)
    data = json.dumps(keys).encode() if named else struct.pack(f"<{len(keys)}q", *keys)
    key_tensor = Value("tensor", "string" if named else "int64", (len(keys),), blobs.put(data))
    return Value("map", items=(key_tensor, *(members[key] for key in keys)))


def _streamed(path: Path, blobs: Blobs) -> tuple[str, Value] | None:
    """Copy a large tensor's data straight to the store; protobuf would hold it in memory twice."""
    size = path.stat().st_size
    with path.open("rb") as file:
        for _ in range(1000):
            start, tag, number = file.tell(), _varint(file), _varint(file)
            if tag & 7 == 2 and tag >> 3 in _BULK_FIELDS:
                break
            if tag & 7 not in (0, 2) or file.seek(number if tag & 7 else 0, os.SEEK_CUR) >= size:
                return None
        else:
            return None
        offset = file.tell()
        if offset + number > size:
            raise ValueError("cut short")
        file.seek(0)
        head = file.read(start)
        file.seek(offset + number)
        tensor = pb.TensorProto.FromString(head + file.read())
    dtype = DTYPES[tensor.data_type]
    whole_bytes = dtype != "string" and bit_width(dtype) >= 8 and min(tensor.dims, default=0) >= 0
    fits = whole_bytes and number == math.prod(tensor.dims) * item_size(dtype)
    if not fits or dtype not in (_BULK_FIELDS[tag >> 3] or (dtype,)):
        return None
    blob = blobs.put_chunks(storage.read_chunks(path, offset, number))
    return tensor.name, Value("tensor", dtype, tuple(tensor.dims), blob)


def _varint(file: IO[bytes]) -> int:
    number = 0
    for shift in range(0, 63, 7):
        byte = file.read(1)[0]
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number
    raise ValueError("too long for a size")


def _as_varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _as_varint(number >> 7)


def _to_message(name: str, value: Value, kind: str, blobs: Blobs) -> Any:
    if kind == "tensor":
        return tensors.to_tensor(name, value, blobs)
    message = _message_class(kind)(name=name)
    if kind == "map":
        keys = tensors.to_tensor("", value.items[0], blobs)
        message.key_type = keys.data_type
        message.string_keys.extend(keys.string_data)
        message.keys.extend(key for (key,) in struct.iter_unpack("<q", keys.raw_data))
        message.values.CopyFrom(_to_message("", Value("sequence", items=value.items[1:]), "sequence", blobs))
        return message
    message.elem_type = _MEMBER_TYPES["tensor"]
    for item in value.items if kind == "sequence" else [value] * (value.kind != "none"):
        member = "optional" if item.kind == "none" else item.kind
        message.elem_type = _MEMBER_TYPES[member]
        place = getattr(message, f"{member}_values").add() if kind == "sequence" else None
        place = getattr(message, f"{member}_value") if place is None else place
        place.CopyFrom(_to_message("", item, member, blobs))
    return message


def write(path: Path, name: str, value: Value, kind: str, blobs: Blobs) -> None:
    is_bulk = kind == "tensor" and value.dtype != "string" and bit_width(value.dtype) >= 8
    if is_bulk and (size := value.count * item_size(value.dtype)) > _STREAM_ABOVE:
        head = (
            tensors.without_data(name, value).SerializeToString()
            + _as_varint(_RAW_DATA << 3 | 2)
            + _as_varint(size)
        )
        storage.write_pieces(path, itertools.chain([head], storage.read_chunks(blobs.path(value.blob))))
    else:
        storage.write_atomically(path, _to_message(name, value, kind, blobs).SerializeToString())
