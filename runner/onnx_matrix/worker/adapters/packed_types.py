"""Tensors of types that numpy lacks, to and from the bytes that a runtime keeps them in."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..codec import Raw


def bit_width(dtype: str) -> int:
    """Return the bits that ONNX packs each element of a `Raw` into."""
    digits = "".join(filter(str.isdigit, dtype.partition("_")[0]))
    return int(digits)


def pack(item: Raw) -> Any:
    """Return a flat array of bytes. Elements narrower than a byte start at its low bits, as in ONNX."""
    width = bit_width(item.dtype)
    data = np.ascontiguousarray(item.bits).reshape(-1).view(np.uint8)
    if width >= 8:
        return data
    bits = np.unpackbits(data.reshape(-1, 1), axis=1, bitorder="little")[:, :width]
    return np.packbits(bits.reshape(-1), bitorder="little")


def unpack(dtype: str, shape: tuple[int, ...], data: Any) -> Raw:
    """Read a tensor from bytes that are laid out as `pack` gives them."""
    width = bit_width(dtype)
    bits: Any = np.frombuffer(data, np.uint16 if width == 16 else np.uint8)
    if width < 8:
        count = int(np.prod(shape))
        single_bits = np.unpackbits(bits, bitorder="little")[: count * width]
        bits = np.packbits(single_bits.reshape(count, width), axis=1, bitorder="little")
    return Raw(dtype, bits.reshape(shape))
