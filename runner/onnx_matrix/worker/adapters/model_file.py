"""Two facts about a model, read from its file: most cells' environments have no `onnx` to ask."""

from __future__ import annotations

import mmap
from typing import Any, Iterator

from ..adapter import Message, Unsupported

# Field numbers in onnx.proto.
_OUTPUTS = (7, 12)  # ModelProto.graph.output
_ELEMENT_TYPE = (2, 1, 1)  # ValueInfoProto.type.tensor_type.elem_type
_WEIGHT_NAMES = (7, 5, 8)  # ModelProto.graph.initializer.name
_SPARSE_WEIGHT_NAMES = (7, 15, 1, 8)  # ModelProto.graph.sparse_initializer.values.name


def output_types(path: str) -> dict[str, int]:
    """ONNX's element type of each output; 0 for one that is not a tensor."""
    with _mapped(path) as data:
        types = {}
        for output in _find(data, (0, len(data)), *_OUTPUTS):
            name = "".join(data[start:end].decode() for start, end in _find(data, output, 1))
            places = _find(data, output, *_ELEMENT_TYPE)
            types[name] = next((_varint(data, start)[0] for start, _ in places), 0)
        return types


def refuse_overrides(job: Message, title: str) -> None:
    """For a runtime that makes every initializer a constant, and would ignore a value given for one."""
    with _mapped(job["model"]) as data:
        whole = (0, len(data))
        places = [*_find(data, whole, *_WEIGHT_NAMES), *_find(data, whole, *_SPARSE_WEIGHT_NAMES)]
        weights = {data[start:end].decode() for start, end in places}
    fed = sorted(weights.intersection(name for inputs in job["data_sets"] for name in inputs))
    if fed:
        raise Unsupported(f"{title} cannot be given a value for {fed[0]}, which has an initializer.")


def _mapped(path: str) -> mmap.mmap:
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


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
