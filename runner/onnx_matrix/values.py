"""A model's input or output, described without its bytes, which lie in a blob store."""

import math
from collections.abc import Iterable, Iterator
from typing import Literal

from onnx_matrix.record import Record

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
    """Whether numpy lacks the type. ml_dtypes then has it under the same name."""
    return DTYPE_NUMBERS.get(dtype, 0) >= DTYPE_NUMBERS["bfloat16"]


def item_size(dtype: str) -> int:
    """Bytes for each element in a blob. Elements narrower than a byte get one each."""
    return max(1, bit_width(dtype) // 8)


def bit_width(dtype: str) -> int:
    """Bits for each element in ONNX's raw data, which packs those narrower than a byte."""
    digits = "".join(filter(str.isdigit, dtype.partition("_")[0]))
    return int(digits or 8)


def whole_limits(dtype: str) -> tuple[int, int]:
    """The least and the greatest value of an integer type, or of bool."""
    if dtype == "bool":
        return 0, 1
    count = 2 ** bit_width(dtype)
    if dtype.startswith("u"):
        return 0, count - 1
    return -count // 2, count // 2 - 1


class Value(Record):
    """Two values are equal exactly when they are identical bit for bit.

    A tensor's blob holds its elements in row order, little-endian; strings are a JSON list.
    A sequence has its members in `items`. A map has a tensor of sorted keys, then one item a key.
    An optional is its content, or `none`.

    In a rollout, an input may be `carried` from an output of the step before, `kept` as it was there, or
    `chosen` from its logits. A tensor whose one item is `whole` holds only what its step added.
    """

    kind: Literal["tensor", "sequence", "map", "none", "carried", "kept", "chosen", "whole"] = "tensor"
    dtype: str = ""
    shape: tuple[int, ...] = ()
    blob: str = ""
    items: tuple["Value", ...] = ()

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def source(self) -> str:
        """The output that a `carried` or `chosen` input comes from."""
        return self.blob

    @property
    def is_addition(self) -> bool:
        """Whether it holds only the entries that its step added to the same tensor of the step before."""
        return self.kind == "tensor" and bool(self.items)

    @property
    def whole_shape(self) -> tuple[int, ...]:
        return self.items[0].shape if self.is_addition else self.shape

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
        members = self.items[1:] if self.kind == "map" else self.items
        return f"a {self.kind} of {len(members)}"


Values = dict[str, Value]


def blob_names(*groups: Values) -> set[str]:
    return {tensor.blob for tensor in _tensors_in(groups)}


def byte_size(*groups: Values) -> int:
    """The size of the blobs of these values, with one byte counted for each string."""
    return sum(tensor.count * item_size(tensor.dtype) for tensor in _tensors_in(groups))


def _tensors_in(groups: Iterable[Values]) -> Iterator[Value]:
    for group in groups:
        for value in group.values():
            yield from value.tensors()
