"""Values in ONNX's own `.pb` files."""

import json
import struct
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from onnx_matrix import storage
from onnx_matrix.cases.files import file_kinds, pb_streams
from onnx_matrix.errors import InputError
from onnx_matrix.graph import tensors
from onnx_matrix.graph.external_data import is_external
from onnx_matrix.graph.proto import containers, pb
from onnx_matrix.storage import Blobs
from onnx_matrix.values import DTYPES, Value

_MAX_WITHOUT_DATA = 1 << 16
_CONTAINER_CLASSES = {"sequence": "SequenceProto", "map": "MapProto", "optional": "OptionalProto"}
# A container's elem_type for each kind of member.
_MEMBER_TYPES = {"tensor": 1, "sequence": 3, "map": 4, "optional": 5}


def read(path: Path, kind: str, blobs: Blobs) -> tuple[str, Value]:
    """The name in the file, and its value. `kind` is the port's: a file does not say what it holds."""
    try:
        if kind == "tensor" and (streamed := pb_streams.read_if_large(path, blobs)):
            return streamed
        data = path.read_bytes()
        file_kinds.refuse_lfs_pointer(path, data, InputError)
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


def write(path: Path, name: str, value: Value, kind: str, blobs: Blobs) -> None:
    if kind == "tensor" and pb_streams.is_worth_streaming(value):
        pb_streams.write(path, name, value, blobs)
    else:
        storage.write_atomically(path, _to_message(name, value, kind, blobs).SerializeToString())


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
    return getattr(containers(), _CONTAINER_CLASSES[kind])


def _from_tensor(tensor: "pb.TensorProto", blobs: Blobs, folder: Path) -> Value:
    if is_external(tensor):
        # onnx's reader, because it refuses a location outside the folder.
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
        return _from_tensor(message, blobs, folder)
    if kind == "map":
        text_keys = [key.decode("utf-8", "surrogateescape") for key in message.string_keys]
        keys = text_keys if text_keys else list(message.keys)
        values = _from_message(message.values, "sequence", blobs, folder).items
        return map_of(dict(zip(keys, values, strict=True)), blobs)
    members = []
    for member_kind in _MEMBER_TYPES:
        for member in _members_of(message, kind, member_kind):
            members.append(_from_message(member, member_kind, blobs, folder))
    if kind == "sequence":
        return Value("sequence", items=tuple(members))
    return members[0] if members else Value("none")


def _members_of(message: Any, kind: str, member_kind: str) -> list[Any]:
    """The messages of one kind in a sequence or an optional."""
    if kind == "sequence":
        return list(getattr(message, f"{member_kind}_values"))
    field = f"{member_kind}_value"
    return [getattr(message, field)] if message.HasField(field) else []


def map_of(members: dict[Any, Value], blobs: Blobs) -> Value:
    """A map of values that are stored already. Its keys are all strings or all integers."""
    keys = sorted(members)
    if keys and isinstance(keys[0], str):
        dtype = "string"
        data = json.dumps(keys).encode()
    else:
        dtype = "int64"
        data = struct.pack(f"<{len(keys)}q", *keys)
    key_tensor = Value("tensor", dtype, (len(keys),), blobs.put(data))
    return Value("map", items=(key_tensor, *(members[key] for key in keys)))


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
    message.elem_type = _MEMBER_TYPES["tensor"]  # for an empty container
    if kind == "sequence":
        for member in value.items:
            member_kind = "optional" if member.kind == "none" else member.kind
            message.elem_type = _MEMBER_TYPES[member_kind]
            getattr(message, f"{member_kind}_values").append(_to_message("", member, member_kind, blobs))
    elif value.kind != "none":
        message.elem_type = _MEMBER_TYPES[value.kind]
        getattr(message, f"{value.kind}_value").CopyFrom(_to_message("", value, value.kind, blobs))
    return message
