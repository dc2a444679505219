"""What the generator is told about a cell, and what it returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from onnx_matrix.record import Record

Array = NDArray[Any]

FLOATS = ("float32", "float64", "float16")
SIGNED = ("int32", "int64", "int8", "int16")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
NUMBERS = FLOATS + INTEGERS
CASTABLE = (*NUMBERS, "bool")
TYPES = (*NUMBERS, "bool", "string")

OLDEST_OPSET = 9
# The table of operators is written against the specifications up to this opset.
NEWEST_OPSET = 24
OPSETS = range(OLDEST_OPSET, NEWEST_OPSET + 1)


class Support(Record):
    """The opsets and the element types that a cell takes."""

    max_opset: int = 21
    types: frozenset[str] = frozenset(TYPES)


@dataclass(frozen=True, eq=False)
class Sample:
    """A generated model, with one data set."""

    name: str
    model: onnx.ModelProto
    inputs: dict[str, Array]
    expected: dict[str, Array]
    allowed: dict[str, Array]
    """For each float output, how far each element may be off. Other outputs must be equal."""
    operators: tuple[str, ...]
    """Each operator once, sorted, without Constant."""
    pattern: str = ""
    flat: onnx.ModelProto | None = None
    """The model without the loop, function or sequence that one of its nodes was given, if one was."""

    def accepts(self, output: str, got: Array) -> bool:
        """Whether a runtime's output is surely right. Where it is not, the judge has the last word."""
        expected = self.expected[output]
        if got.shape != expected.shape or got.dtype != expected.dtype:
            return False
        if output not in self.allowed:
            return bool(np.array_equal(got, expected))
        with np.errstate(invalid="ignore", over="ignore"):
            near = np.abs(got.astype(np.float64) - expected) <= self.allowed[output]
        return bool(np.all(near | (got == expected) | (np.isnan(got) & np.isnan(expected))))


def write_case(sample: Sample, folder: Path, with_expected: bool = True) -> None:
    """Write a sample in ONNX's test layout."""
    data_set = folder / "test_data_set_0"
    data_set.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(sample.model.SerializeToString())
    _write_side(data_set, "input", sample.inputs)
    if with_expected:
        _write_side(data_set, "output", sample.expected)


def _write_side(data_set: Path, side: str, arrays: dict[str, Array]) -> None:
    for number, (name, array) in enumerate(arrays.items()):
        tensor = numpy_helper.from_array(array, name)
        (data_set / f"{side}_{number}.pb").write_bytes(tensor.SerializeToString())
