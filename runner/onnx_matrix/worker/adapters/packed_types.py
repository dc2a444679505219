"""Tensors of types that numpy lacks, to and from the bytes that a runtime keeps them in."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..codec import Raw, bit_width, unpack


def packed(item: Raw) -> Any:
    """A flat array of bytes. Elements narrower than a byte start at its low bits, as in ONNX."""
    width = bit_width(item.dtype)
    data = np.ascontiguousarray(item.bits).reshape(-1).view(np.uint8)
    if width >= 8:
        return data
    bits = np.unpackbits(data.reshape(-1, 1), axis=1, bitorder="little")[:, :width]
    return np.packbits(bits.reshape(-1), bitorder="little")


def unpacked(dtype: str, shape: tuple[int, ...], data: Any) -> Raw:
    width = bit_width(dtype)
    bits = np.frombuffer(data, np.uint16 if width == 16 else np.uint8)
    if width < 8:
        bits = unpack(bits, width, int(np.prod(shape)))
    return Raw(dtype, bits.reshape(shape))
