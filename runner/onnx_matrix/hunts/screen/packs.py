"""Samples as the lines of a batch's pack, and the worker's results compared with them."""

import json
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable

import msgspec
import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.generator import Sample
from onnx_matrix.hunts.screen.records import Screened
from onnx_matrix.values import Value, Values, item_size
from onnx_matrix.worker import protocol


class _Result(msgspec.Struct):
    """The worker's `PackedResult`. Each value's `blob` holds its bytes."""

    state: protocol.State
    reason: str = ""
    detail: str = ""
    signal: str = ""
    outputs: tuple[Values, ...] = ()


def pack(samples: Iterable[Sample]) -> str:
    """Return the content of a pack that has these samples in order."""
    return "".join(f"{json.dumps(_packed(sample))}\n" for sample in samples)


def compare(sample: Sample, result_json: str) -> Screened:
    """Return what the worker's result for a sample comes to."""
    result = msgspec.convert(json.loads(result_json), _Result)  # msgspec would refuse half a surrogate pair
    if result.state != "ok":
        return Screened(result.state, result.reason, result.detail, result.signal)
    first_run, *other_runs = result.outputs
    if difference := _difference(sample, first_run):
        return Screened("different", detail=f"{difference}.")
    for outputs in other_runs:
        if difference := _difference(sample, outputs):
            return Screened("different", detail=f"{difference} in the second run.")
    return Screened("same")


def _packed(sample: Sample) -> protocol.PackedModel:
    return {
        "model": _base64(sample.model.SerializeToString()),
        "inputs": {name: _inline_value(array) for name, array in sample.inputs.items()},
        "outputs": [output.name for output in sample.model.graph.output],
    }


def _inline_value(array: Array) -> protocol.Value:
    dtype = arrays.dtype_name(array)
    data = json.dumps(array.ravel().tolist()).encode() if dtype == "string" else arrays.blob_bytes(array)
    return {"kind": "tensor", "dtype": dtype, "shape": list(array.shape), "blob": _base64(data)}


def _base64(data: bytes) -> str:
    return b2a_base64(data, newline=False).decode()


def _difference(sample: Sample, outputs: Values) -> str:
    """Say how the outputs of one run differ from the sample's. Return nothing if they match."""
    if outputs.keys() != sample.expected.keys():
        return f"The outputs are {sorted(outputs)}, not {sorted(sample.expected)}"
    for name, expected in sample.expected.items():
        got = outputs[name]
        wanted = Value("tensor", arrays.dtype_name(expected), expected.shape)
        if (got.kind, got.dtype, got.shape) != (wanted.kind, wanted.dtype, wanted.shape):
            return f"{name} is {got.describe()}, not {wanted.describe()}"
        array = _array_of(got)
        if array is None or not sample.accepts(name, array):
            return f"{name} has other values"
    return ""


def _array_of(value: Value) -> Array | None:
    """Return a tensor's elements, or None if it has too few or too many bytes for its shape."""
    data = a2b_base64(value.blob)
    if value.dtype == "string":
        return np.array(json.loads(data), dtype=object).reshape(value.shape)
    if len(data) != value.count * item_size(value.dtype):
        return None
    return np.frombuffer(data, arrays.numpy_dtype(value.dtype)).reshape(value.shape)
