"""A TensorProto's elements to a blob's bytes and back. Only types narrower than a byte need numpy."""

import json
import math
import struct

from onnx_matrix.graph.proto import pb
from onnx_matrix.storage import Blobs
from onnx_matrix.values import DTYPE_NUMBERS, DTYPES, Value, bit_width, item_size

# Where a tensor without raw data keeps each type, and the struct code of one entry.
_FIELDS = {
    "float32": ("float_data", "f"),
    "complex64": ("float_data", "f"),
    "float64": ("double_data", "d"),
    "complex128": ("double_data", "d"),
    "int64": ("int64_data", "q"),
    "uint32": ("uint64_data", "I"),
    "uint64": ("uint64_data", "Q"),
}
_NUMBER_CODES = {
    "bool": "?",
    "int8": "b",
    "int16": "h",
    "int32": "i",
    "int64": "q",
    "uint8": "B",
    "uint16": "H",
    "uint32": "I",
    "uint64": "Q",
    "float16": "e",
    "float32": "f",
    "float64": "d",
}
_UNSIGNED_CODES = {1: "B", 2: "H", 4: "I"}
_MAX_FEW_NUMBERS = 64


def blob_of(tensor: "pb.TensorProto") -> bytes:
    """The bytes of a tensor's blob.

    Raises KeyError for a type that we do not know, and ValueError where data and shape disagree.
    """
    dtype = DTYPES[tensor.data_type]
    count = math.prod(tensor.dims)
    if min(tensor.dims, default=0) < 0:
        raise ValueError("a negative dimension")
    if dtype == "string":
        if len(tensor.string_data) != count:
            raise ValueError("another number of strings than the shape holds")
        return json.dumps([text.decode("utf-8", "surrogateescape") for text in tensor.string_data]).encode()
    width = bit_width(dtype)
    raw_data = tensor.raw_data
    # Six-bit elements are packed only as raw data; the typed field has one in each entry.
    is_packed = width < 8 and (bool(raw_data) or width != 6)
    data = raw_data or _typed_field_bytes(tensor, dtype)
    size = (count * width + 7) // 8 if is_packed else count * item_size(dtype)
    if len(data) != size:
        raise ValueError("another amount of data than the shape holds")
    return _unpack_bits(data, width, count) if is_packed else data


def _typed_field_bytes(tensor: "pb.TensorProto", dtype: str) -> bytes:
    """The bytes of a tensor that has no raw data, from the field that holds its type."""
    if dtype in _FIELDS:
        field, code = _FIELDS[dtype]
        entries = list(getattr(tensor, field))
    else:
        size = item_size(dtype)
        code = _UNSIGNED_CODES[size]
        mask = (1 << 8 * size) - 1
        entries = [entry & mask for entry in tensor.int32_data]
    try:
        return struct.pack(f"<{len(entries)}{code}", *entries)
    except struct.error as error:
        raise ValueError(str(error)) from None


def _unpack_bits(data: bytes, width: int, count: int) -> bytes:
    """Give each of `count` packed elements, `width` bits wide, a byte of its own."""
    import numpy as np

    bits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")[: count * width]
    return np.packbits(bits.reshape(count, width), axis=1, bitorder="little").tobytes()


def without_data(name: str, value: Value) -> "pb.TensorProto":
    """A tensor of the value's type and shape, with no elements in it."""
    return pb.TensorProto(name=name, data_type=DTYPE_NUMBERS[value.dtype], dims=value.shape)


def to_tensor(name: str, value: Value, blobs: Blobs) -> "pb.TensorProto":
    tensor = without_data(name, value)
    blob = blobs.path(value.blob).read_bytes()
    if value.dtype == "string":
        tensor.string_data.extend(text.encode("utf-8", "surrogateescape") for text in json.loads(blob))
    else:
        tensor.raw_data = _raw_data_of(blob, value.dtype)
    return tensor


def _raw_data_of(blob: bytes, dtype: str) -> bytes:
    """The inverse of `blob_of` for numbers."""
    width = bit_width(dtype)
    if width >= 8:
        return blob
    import numpy as np

    bits = np.unpackbits(np.frombuffer(blob, np.uint8).reshape(-1, 1), axis=1, bitorder="little")
    return np.packbits(bits[:, :width].reshape(-1), bitorder="little").tobytes()


def few_numbers(tensor: "pb.TensorProto") -> tuple[float, ...] | None:
    """The elements of a small constant such as a shape or an exponent; None for any other tensor."""
    code = _NUMBER_CODES.get(DTYPES.get(tensor.data_type, ""))
    count = math.prod(tensor.dims)
    if code is None or count > _MAX_FEW_NUMBERS:
        return None
    try:
        return struct.unpack(f"<{count}{code}", blob_of(tensor))
    except ValueError:  # its data is external, or damaged
        return None


def constant_of(value: "pb.AttributeProto") -> "pb.TensorProto":
    """What the attribute of a Constant node holds."""
    whole = pb.TensorProto.INT64
    real = pb.TensorProto.FLOAT
    match value.name:
        case "value_int":
            return pb.TensorProto(data_type=whole, int64_data=[value.i])
        case "value_ints":
            return pb.TensorProto(data_type=whole, dims=[len(value.ints)], int64_data=value.ints)
        case "value_float":
            return pb.TensorProto(data_type=real, float_data=[value.f])
        case "value_floats":
            return pb.TensorProto(data_type=real, dims=[len(value.floats)], float_data=value.floats)
    return value.t
