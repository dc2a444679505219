"""A model's input or output, described without its bytes, which lie in a blob store."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

# ONNX's element types by number.
DTYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    8: "string",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    14: "complex64",
    15: "complex128",
    16: "bfloat16",
    17: "float8_e4m3fn",
    18: "float8_e4m3fnuz",
    19: "float8_e5m2",
    20: "float8_e5m2fnuz",
    21: "uint4",
    22: "int4",
    23: "float4_e2m1fn",
    24: "float8_e8m0fnu",
    25: "uint2",
    26: "int2",
    27: "float6_e2m3fn",
    28: "float6_e3m2fn",
}
DTYPE_NUMBERS = {name: number for number, name in DTYPES.items()}
PLAIN_FLOATS = frozenset({"bfloat16", "float16", "float32", "float64"})
"""The types among which a copy of a model may change its precision."""


def is_float(dtype: str) -> bool:
    return dtype.startswith(("float", "bfloat", "complex"))


def is_exotic(dtype: str) -> bool:
    """numpy lacks it; ml_dtypes has it under the same name."""
    return DTYPE_NUMBERS.get(dtype, 0) >= 16


def item_size(dtype: str) -> int:
    """Bytes for each element in a blob. Elements narrower than a byte get one each."""
    if dtype == "bfloat16":
        return 2
    if dtype in ("bool", "string") or is_exotic(dtype):
        return 1
    return int("".join(filter(str.isdigit, dtype))) // 8


def bit_width(dtype: str) -> int:
    """Bits for each element in ONNX's raw data, which packs those narrower than a byte."""
    digits = "".join(filter(str.isdigit, dtype.partition("_")[0]))
    return int(digits or 8)


def whole_limits(dtype: str) -> tuple[int, int]:
    """The least and the greatest value of an integer type, or of bool."""
    if dtype == "bool":
        return 0, 1
    least = 0 if dtype.startswith("u") else -(1 << bit_width(dtype) - 1)
    return least, least + (1 << bit_width(dtype)) - 1


@dataclass(frozen=True, slots=True)
class Value:
    """Two values are equal exactly when they are identical bit for bit.

    A tensor's blob holds its elements in row order, little-endian; strings are a JSON list.
    A sequence has its members in `items`. A map has a tensor of sorted keys, then one item a key.
    An optional is its content, or `none`.
    """

    kind: Literal["tensor", "sequence", "map", "none"] = "tensor"
    dtype: str = ""
    shape: tuple[int, ...] = ()
    blob: str = ""
    items: tuple["Value", ...] = ()

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def tensors(self) -> Iterator["Value"]:
        if self.kind == "tensor":
            yield self
        for item in self.items:
            yield from item.tensors()

    def describe(self) -> str:
        if self.kind == "tensor":
            return f"{self.dtype}[{', '.join(map(str, self.shape))}]"
        if self.kind == "none":
            return "an empty optional"
        return f"a {self.kind} of {len(self.items) - (self.kind == 'map')}"


Values = dict[str, Value]


def blob_names(*groups: Values) -> set[str]:
    return {tensor.blob for group in groups for value in group.values() for tensor in value.tensors()}


def byte_size(*groups: Values) -> int:
    tensors = (tensor for group in groups for value in group.values() for tensor in value.tensors())
    return sum(tensor.count * item_size(tensor.dtype) for tensor in tensors)
