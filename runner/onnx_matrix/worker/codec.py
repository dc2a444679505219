"""Values as a manifest plus files named by hash, in the layout of the host's `Value`."""

from __future__ import annotations

import functools
import hashlib
import json
import math
import os
import re
from binascii import a2b_base64, b2a_base64
from typing import Any, NamedTuple

import numpy as np

from .adapter import Unsupported
from .protocol import Value

# In place of a folder: each `blob` holds the bytes themselves, in base64.
INLINE = ""
# A batch's models are small, so a larger output is wrong. It is cut short, and its shape tells.
_MAX_INLINE_BYTES = 1 << 22
_CHUNK = 1 << 20
_NUMPY_HAS = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)|complex(64|128)")


class Raw(NamedTuple):
    """A tensor of a type that numpy lacks: its bits in uint16 (bfloat16), or one uint8 an element."""

    dtype: str
    bits: Any


def read(value: Value, folder: str) -> Any:
    """Return the value as an array, a `Raw`, a list, a dict or None. Its blobs are in `folder`."""
    if value["kind"] == "none":
        return None
    if value["kind"] == "tensor":
        return _read_tensor(value["blob"], folder, value["dtype"], value["shape"])
    members = [read(item, folder) for item in value["items"]]
    if value["kind"] == "sequence":
        return members
    keys, *entries = members
    return dict(zip(keys.tolist(), entries))


def _read_tensor(blob: str, folder: str, dtype: str, shape: list[int]) -> Any:
    if dtype == "string":
        texts = json.loads(_elements(blob, folder, "uint8").tobytes())
        return np.array(texts, dtype=object).reshape(shape)
    if _NUMPY_HAS.fullmatch(dtype):
        return _elements(blob, folder, dtype).reshape(shape)
    bits = _elements(blob, folder, "uint16" if dtype == "bfloat16" else "uint8")
    return Raw(dtype, bits.reshape(shape))


def _elements(blob: str, folder: str, dtype: str) -> Any:
    if folder == INLINE:
        return np.frombuffer(a2b_base64(blob), dtype).copy()
    return np.fromfile(os.path.join(folder, blob), dtype)


def write(item: Any, folder: str, stored: set[str]) -> Value:
    """Store the tensors of an output as blobs in `folder`, and return its description.

    `stored` gathers their names. A blob that is in it already is not looked at again.
    """
    if item is None:
        return {"kind": "none"}
    if isinstance(item, Raw):
        return _write_tensor(item.dtype, item.bits.shape, _bytes(item.bits), folder, stored)
    if isinstance(item, (list, tuple)):
        return {"kind": "sequence", "items": [write(member, folder, stored) for member in item]}
    if isinstance(item, dict):
        keys = sorted(item)
        has_text_keys = bool(keys) and isinstance(keys[0], (str, bytes))
        key_array = np.array(keys, dtype=object if has_text_keys else np.int64)
        members = [key_array, *(item[key] for key in keys)]
        return {"kind": "map", "items": [write(member, folder, stored) for member in members]}
    array = np.asarray(item)
    # A map's float32 values come back as Python floats, which have lost their type.
    if type(item) is float and (math.isnan(item) or float(np.float32(item)) == item):
        array = array.astype(np.float32)
    if array.dtype.kind in "OUST":
        texts = [_text(element) for element in array.ravel().tolist()]
        return _write_tensor("string", array.shape, json.dumps(texts).encode(), folder, stored)
    return _write_tensor(_name_of(array.dtype), array.shape, _bytes(array), folder, stored)


@functools.lru_cache(maxsize=None)
def _name_of(dtype: Any) -> str:
    """numpy works a name out in Python each time, and a forked job pays for each page that this touches."""
    return str(dtype.name)


def _text(element: Any) -> str:
    if isinstance(element, bytes):
        return element.decode("utf-8", "surrogateescape")
    if not isinstance(element, str):  # a sparse tensor, say, whose printed form is not its value
        raise Unsupported(f"An output came back as {type(element).__name__}, which cannot be compared.")
    return element


def _bytes(array: Any) -> Any:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _write_tensor(dtype: str, shape: tuple[int, ...], data: Any, folder: str, stored: set[str]) -> Value:
    return {"kind": "tensor", "dtype": dtype, "shape": list(shape), "blob": _put_blob(data, folder, stored)}


def _put_blob(data: Any, folder: str, stored: set[str]) -> str:
    if folder == INLINE:
        return b2a_base64(data[:_MAX_INLINE_BYTES], newline=False).decode()
    name = hashlib.sha256(data).hexdigest()
    path = os.path.join(folder, name)
    if name not in stored and not _holds(path, data):
        draft = os.path.join(folder, f".{os.urandom(8).hex()}.part")
        try:
            with open(draft, "wb") as file:
                file.write(data)
            os.replace(draft, path)
        except PermissionError:
            # Another worker may have stored the same bytes meanwhile, and Windows replaces no open file.
            if not _holds(path, data):
                raise
        finally:
            if os.path.exists(draft):
                os.unlink(draft)
    stored.add(name)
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


def blob_names(value: Value) -> list[str]:
    if value["kind"] == "tensor":
        return [value["blob"]]
    return [name for item in value.get("items", ()) for name in blob_names(item)]
