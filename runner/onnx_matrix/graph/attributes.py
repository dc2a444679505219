"""Constants and attributes as numpy arrays."""

import json
from typing import Any

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.graph.proto import pb
from onnx_matrix.graph.tensors import blob_of
from onnx_matrix.values import DTYPES


def array_of(tensor: "pb.TensorProto | None") -> Array | None:
    """Return a tensor's elements, flat. None where there is no tensor, or its data is external or damaged."""
    if tensor is None:
        return None
    try:
        blob = blob_of(tensor)
    except (KeyError, ValueError):
        return None
    dtype = DTYPES[tensor.data_type]
    if dtype == "string":
        return np.array(json.loads(blob), dtype=object)
    return np.frombuffer(blob, arrays.numpy_dtype(dtype))


def listed(node: "pb.NodeProto", *names: str) -> list[Any]:
    """Return the elements of the first of these attributes that has any. One value is a list of one."""
    by_name = {entry.name: entry for entry in node.attribute}
    for name in names:
        if name in by_name and (elements := _elements(by_name[name])):
            return elements
    return []


def _elements(entry: "pb.AttributeProto") -> list[Any]:
    match entry.type:
        case pb.AttributeProto.TENSOR:
            array = array_of(entry.t)
            return [] if array is None else list(array.tolist())
        case pb.AttributeProto.INT:
            return [entry.i]
        case pb.AttributeProto.FLOAT:
            return [entry.f]
        case pb.AttributeProto.STRING:
            return [entry.s.decode(errors="replace")]
    return [*entry.ints, *entry.floats, *(text.decode(errors="replace") for text in entry.strings)]
