"""Values in ONNX's own `.pb` files."""

import math
from pathlib import Path
from typing import IO, Any

from google.protobuf.message import DecodeError

from onnx_matrix import storage
from onnx_matrix.cases.proto import pb
from onnx_matrix.errors import InputError
from onnx_matrix.storage import Blobs
from onnx_matrix.values import DTYPE_NUMBERS, DTYPES, Value, is_exotic, item_size

_RAW_DATA_FIELD = 9
_STREAM_ABOVE = 8 << 20


def read(path: Path, kind: str, blobs: Blobs) -> tuple[str, Value]:
    """The name in the file, and its value. `kind` is the port's: a file does not say what it holds."""
    try:
        if kind == "tensor" and path.stat().st_size > _STREAM_ABOVE and (streamed := _streamed(path, blobs)):
            return streamed
        data = path.read_bytes()
        if data.startswith(b"version https://git-lfs"):
            raise InputError(f"{path} is a Git LFS pointer, not the file itself.", "Run `git lfs pull`.")
        if kind == "tensor":
            tensor = pb.TensorProto.FromString(data)
            return tensor.name, from_tensor(tensor, blobs, path.parent)
        return _container(data, kind, blobs)
    except OSError as error:
        if error.filename != str(path):
            raise
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    except (DecodeError, ValueError, TypeError, KeyError, IndexError):
        raise InputError(f"{path} is truncated or is not an ONNX {kind}.", "Save it again.") from None


def _is_plain(tensor: "pb.TensorProto", size: int) -> bool:
    """Whether `size` raw bytes are already what a blob holds."""
    dtype = DTYPES[tensor.data_type]
    return dtype != "string" and not is_exotic(dtype) and size == math.prod(tensor.dims) * item_size(dtype)


def from_tensor(tensor: "pb.TensorProto", blobs: Blobs, folder: Path) -> Value:
    raw = tensor.raw_data
    if _is_plain(tensor, len(raw)):
        return Value("tensor", DTYPES[tensor.data_type], tuple(tensor.dims), blobs.put(raw))
    import numpy as np

    from onnx_matrix import arrays

    if tensor.data_type == pb.TensorProto.STRING:
        return arrays.store(
            np.array(list(tensor.string_data), dtype=object).reshape(tuple(tensor.dims)), blobs
        )
    from onnx import numpy_helper

    return arrays.store(numpy_helper.to_array(tensor, str(folder)), blobs)


def _container(data: bytes, kind: str, blobs: Blobs) -> tuple[str, Value]:
    import onnx
    from onnx import numpy_helper

    from onnx_matrix import arrays

    readers: dict[str, tuple[Any, Any]] = {
        "sequence": (onnx.SequenceProto, numpy_helper.to_list),
        "map": (onnx.MapProto, numpy_helper.to_dict),
        "optional": (onnx.OptionalProto, numpy_helper.to_optional),
    }
    message, convert = readers[kind]
    parsed = message.FromString(data)
    filled = any(field.name not in ("name", "elem_type") for field, _ in parsed.ListFields())
    empty: Any = {"sequence": [], "map": {}, "optional": None}[kind]
    return parsed.name, arrays.store(convert(parsed) if filled else empty, blobs)


def _streamed(path: Path, blobs: Blobs) -> tuple[str, Value] | None:
    """Copy a large tensor's raw data straight to the store; protobuf would hold it in memory twice."""
    with path.open("rb") as file:
        while (start := file.tell()) < _STREAM_ABOVE:
            tag = _varint(file)
            number = _varint(file)
            if tag & 7 not in (0, 2):
                return None
            if tag >> 3 == _RAW_DATA_FIELD:
                offset = file.tell()
                if offset + number > path.stat().st_size:
                    raise ValueError("cut short")
                file.seek(0)
                head = file.read(start)
                file.seek(offset + number)
                tensor = pb.TensorProto.FromString(head + file.read())
                if not _is_plain(tensor, number):
                    return None
                blob = blobs.put_chunks(storage.read_chunks(path, offset, number))
                return tensor.name, Value("tensor", DTYPES[tensor.data_type], tuple(tensor.dims), blob)
            if tag & 7 == 2:
                file.seek(number, 1)
    return None


def _varint(file: IO[bytes]) -> int:
    number = shift = 0
    while (byte := file.read(1)[0]) & 0x80:
        number |= (byte & 0x7F) << shift
        shift += 7
    return number | byte << shift


def to_tensor(name: str, value: Value, blobs: Blobs) -> "pb.TensorProto":
    if value.dtype != "string" and not is_exotic(value.dtype):
        data = blobs.path(value.blob).read_bytes()
        return pb.TensorProto(
            name=name, data_type=DTYPE_NUMBERS[value.dtype], dims=value.shape, raw_data=data
        )
    from onnx import numpy_helper

    from onnx_matrix import arrays

    return numpy_helper.from_array(arrays.load_tensor(value, blobs), name)


def write(path: Path, name: str, value: Value, kind: str, blobs: Blobs) -> None:
    if kind == "tensor":
        storage.write_atomically(path, to_tensor(name, value, blobs).SerializeToString())
        return
    from onnx import numpy_helper

    from onnx_matrix import arrays

    writers: dict[str, Any] = {
        "sequence": numpy_helper.from_list,
        "map": numpy_helper.from_dict,
        "optional": numpy_helper.from_optional,
    }
    storage.write_atomically(path, writers[kind](arrays.load(value, blobs), name).SerializeToString())
