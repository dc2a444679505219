"""Tensors whose elements lie in a file beside the model."""

import math
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.graph.proto import all_tensors, pb
from onnx_matrix.record import Record
from onnx_matrix.values import DTYPES, bit_width

_MAX_DIGITS = 19


class Extent(Record):
    """Where a tensor's bytes lie."""

    location: str
    """The file, relative to the model's folder."""
    offset: int
    size: int


def is_external(tensor: "pb.TensorProto") -> bool:
    return tensor.data_location == pb.TensorProto.EXTERNAL


def external_tensors(model: "pb.ModelProto") -> list["pb.TensorProto"]:
    return [tensor for tensor in all_tensors(model) if is_external(tensor)]


def extent_of(tensor: "pb.TensorProto") -> Extent:
    """Where an external tensor says that it lies. Raises ValueError for an impossible offset or length."""
    fields = {entry.key: entry.value for entry in tensor.external_data}
    offset = _byte_count(fields.get("offset") or "0")
    length = _byte_count(fields.get("length") or "0")
    return Extent(str(fields.get("location", "")), offset, length or _size_by_shape(tensor))


def inline(tensor: "pb.TensorProto", folder: Path) -> None:
    """Move an external tensor's bytes into the tensor.

    The location is trusted here, so `folder` must be that of a model whose files have been checked.
    """
    extent = extent_of(tensor)
    tensor.raw_data = b"".join(storage.read_chunks(folder / extent.location, extent.offset, extent.size))
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")


def _byte_count(text: str) -> int:
    if not (text.isascii() and text.isdigit()) or len(text) > _MAX_DIGITS:
        raise ValueError(f"{text!r} is no number of bytes")
    return int(text)


def _size_by_shape(tensor: "pb.TensorProto") -> int:
    dtype = DTYPES.get(tensor.data_type, "uint2")  # an unknown type takes at least what the narrowest does
    bits = math.prod(tensor.dims) * bit_width(dtype)
    return (bits + 7) // 8
