"""Pickles that the user has said to trust, among them what `torch.save` writes, read without torch."""

import io
import pickle
import zipfile
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array

_STORAGES = {
    "BFloat16Storage": "bfloat16",
    "BoolStorage": "bool",
    "ByteStorage": "uint8",
    "CharStorage": "int8",
    "ComplexDoubleStorage": "complex128",
    "ComplexFloatStorage": "complex64",
    "DoubleStorage": "float64",
    "FloatStorage": "float32",
    "HalfStorage": "float16",
    "IntStorage": "int32",
    "LongStorage": "int64",
    "ShortStorage": "int16",
}


def load(file: IO[bytes]) -> Any:
    """Unpickle a plain pickle or torch's archive. Either can run any code."""
    data = file.read()
    if not data.startswith(b"PK"):
        return pickle.loads(data, encoding="latin1")  # the encoding lets Python 2's arrays load
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        root = archive.namelist()[0].partition("/")[0]
        return _TorchUnpickler(lambda name: archive.read(f"{root}/{name}")).load()


def _rebuild_tensor(
    flat: Array, offset: int, shape: tuple[int, ...], steps: tuple[int, ...], *_: Any
) -> Array:
    strides = [step * flat.itemsize for step in steps]
    return np.ndarray(shape, flat.dtype, flat.view(np.uint8).data, offset * flat.itemsize, strides)


class _TorchUnpickler(pickle.Unpickler):
    """torch's archive holds a pickle, and beside it one member of raw elements for each storage."""

    def __init__(self, read_member: Callable[[str], bytes]) -> None:
        super().__init__(io.BytesIO(read_member("data.pkl")))
        self._read_member = read_member

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name in _STORAGES:
            return _STORAGES[name]
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return _rebuild_tensor
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        return super().find_class(module, name)

    def persistent_load(self, pid: Any) -> Array:
        _, dtype, key, *_ = pid
        return np.frombuffer(self._read_member(f"data/{key}"), np.uint8).view(arrays.numpy_dtype(dtype))
