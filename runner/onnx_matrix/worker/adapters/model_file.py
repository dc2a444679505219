"""Two facts about a model, read from its file: most cells' environments have no `onnx` to ask."""

from __future__ import annotations

import mmap
from typing import Any, Iterator

from ..adapter import Job, Unsupported

# Protobuf's wire types.
_VARINT = 0
_FIXED_64 = 1
_LENGTH_DELIMITED = 2
# Field numbers in onnx.proto.
_OUTPUTS = (7, 12)  # ModelProto.graph.output
_ELEMENT_TYPE = (2, 1, 1)  # ValueInfoProto.type.tensor_type.elem_type
_WEIGHT_NAMES = (7, 5, 8)  # ModelProto.graph.initializer.name
_SPARSE_WEIGHT_NAMES = (7, 15, 1, 8)  # ModelProto.graph.sparse_initializer.values.name


def output_types(path: str) -> dict[str, int]:
    """Return ONNX's element type of each output; 0 for one that is not a tensor."""
    with _map_file(path) as data:
        types = {}
        for output in _find(data, (0, len(data)), *_OUTPUTS):
            name = "".join(data[start:end].decode() for start, end in _find(data, output, 1))
            spans = _find(data, output, *_ELEMENT_TYPE)
            types[name] = next((_varint(data, start)[0] for start, _ in spans), 0)
        return types


def refuse_overrides(job: Job, title: str) -> None:
    """Raise `Unsupported` if an initializer is fed. A runtime that makes each a constant would ignore it."""
    with _map_file(job["model"]) as data:
        whole = (0, len(data))
        spans = [*_find(data, whole, *_WEIGHT_NAMES), *_find(data, whole, *_SPARSE_WEIGHT_NAMES)]
        weights = {data[start:end].decode() for start, end in spans}
    fed = sorted(weights.intersection(name for inputs in job["data_sets"] for name in inputs))
    if fed:
        raise Unsupported(f"{title} cannot be given a value for {fed[0]}, which has an initializer.")


def _map_file(path: str) -> mmap.mmap:
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _find(data: Any, span: tuple[int, int], wanted: int, *deeper: int) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each value that a path of field numbers leads to, within `span`."""
    offset, end = span
    while offset < end:
        tag, start = _varint(data, offset)
        field, wire_type = divmod(tag, 8)
        if wire_type == _VARINT:
            offset = _varint(data, start)[1]
        elif wire_type == _LENGTH_DELIMITED:
            length, start = _varint(data, start)
            offset = start + length
        else:
            offset = start + (8 if wire_type == _FIXED_64 else 4)
        if field != wanted:
            continue
        if deeper:
            yield from _find(data, (start, offset), *deeper)
        else:
            yield start, offset


def _varint(data: Any, offset: int) -> tuple[int, int]:
    """Return the number at `offset`, and the offset after it."""
    value = shift = 0
    while True:
        byte = data[offset]
        value |= (byte & 127) << shift
        shift += 7
        offset += 1
        if byte < 128:
            return value, offset
