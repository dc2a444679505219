"""Values as a manifest plus files named by hash, in the layout of the host's `Value`."""

from __future__ import annotations

import hashlib
import json
import os
import re
from typing import Any, NamedTuple

import numpy as np

from .adapter import Message, Unsupported

_CHUNK = 1 << 20
_NUMPY_HAS = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)|complex(64|128)")


class Raw(NamedTuple):
    """A tensor of a type that numpy lacks: its bits in uint16 (bfloat16), or one uint8 an element."""

    dtype: str
    bits: Any


def read(value: Message, folder: str) -> Any:
    if value["kind"] == "none":
        return None
    if value["kind"] != "tensor":
        members = [read(item, folder) for item in value["items"]]
        return members if value["kind"] == "sequence" else dict(zip(members[0].tolist(), members[1:]))
    path, dtype, shape = os.path.join(folder, value["blob"]), value["dtype"], value["shape"]
    if dtype == "string":
        with open(path, "rb") as file:
            return np.array(json.load(file), dtype=object).reshape(shape)
    if _NUMPY_HAS.fullmatch(dtype):
        return np.fromfile(path, dtype).reshape(shape)
    return Raw(dtype, np.fromfile(path, np.uint16 if dtype == "bfloat16" else np.uint8).reshape(shape))


def write(item: Any, folder: str) -> Message:
    if item is None:
        return {"kind": "none"}
    if isinstance(item, Raw):
        return _tensor(item.dtype, item.bits.shape, _bytes(item.bits), folder)
    if isinstance(item, (list, tuple)):
        return {"kind": "sequence", "items": [write(member, folder) for member in item]}
    if isinstance(item, dict):
        keys = sorted(item)
        key_array = np.array(keys, dtype=object if keys and isinstance(keys[0], (str, bytes)) else np.int64)
        return {"kind": "map", "items": [write(key_array, folder)] + [write(item[k], folder) for k in keys]}
    array = np.asarray(item)
    # A map's float32 values come back as Python floats, which have lost their type.
    if type(item) is float and (item != item or float(np.float32(item)) == item):
        array = array.astype(np.float32)
    if array.dtype.kind in "OUST":
        texts = [_text(element) for element in array.ravel().tolist()]
        return _tensor("string", array.shape, json.dumps(texts).encode(), folder)
    return _tensor(array.dtype.name, array.shape, _bytes(array), folder)


def _text(element: Any) -> str:
    if isinstance(element, bytes):
        return element.decode("utf-8", "surrogateescape")
    if not isinstance(element, str):  # a sparse tensor, say, whose printed form is not its value
        raise Unsupported(f"An output came back as {type(element).__name__}, which cannot be compared.")
    return element


def _bytes(array: Any) -> Any:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _tensor(dtype: str, shape: tuple[int, ...], data: Any, folder: str) -> Message:
    return {"kind": "tensor", "dtype": dtype, "shape": list(shape), "blob": put(data, folder)}


def put(data: Any, folder: str) -> str:
    name = hashlib.sha256(data).hexdigest()
    path = os.path.join(folder, name)
    if not _holds(path, data):
        draft = os.path.join(folder, f".{os.urandom(8).hex()}.part")
        try:
            with open(draft, "wb") as file:
                file.write(data)
            os.replace(draft, path)
        finally:
            if os.path.exists(draft):
                os.unlink(draft)
    return name


def _holds(path: str, data: Any) -> bool:
    """Whether the file has exactly these bytes. A power cut can leave it at full size and wrong."""
    try:
        with open(path, "rb") as file:
            for start in range(0, len(data), _CHUNK):
                if file.read(_CHUNK) != bytes(data[start : start + _CHUNK]):
                    return False
            return not file.read(1)
    except OSError:
        return False


def blob_names(value: Message) -> list[str]:
    if value["kind"] == "tensor":
        return [value["blob"]]
    return [name for item in value.get("items", ()) for name in blob_names(item)]


def bit_width(dtype: str) -> int:
    """Bits that ONNX packs each element of a `Raw` into."""
    digits = "".join(filter(str.isdigit, dtype.partition("_")[0]))
    return int(digits)


def unpack(packed: Any, width: int, count: int) -> Any:
    """One byte for each element of ONNX's packed layout, which starts at the low bits."""
    bits = np.unpackbits(packed, bitorder="little")[: count * width].reshape(count, width)
    return np.packbits(bits, axis=1, bitorder="little").reshape(count)
