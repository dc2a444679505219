"""One node of a graph that is being built, with its operands."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from onnx_matrix.generator.evaluation import Kernel
from onnx_matrix.generator.sample import Array
from onnx_matrix.generator.signatures import Signature
from onnx_matrix.generator.tensor import Tensor


@dataclass(frozen=True, eq=False)
class Step:
    operator: str
    node: onnx.NodeProto
    signature: Signature
    operands: tuple[Tensor | None, ...]
    attributes: dict[str, Any]
    kernel: Kernel

    def given(self) -> list[Tensor]:
        """Return the operands that are not left out."""
        return [operand for operand in self.operands if operand]

    def floats(self) -> list[Tensor]:
        return [operand for operand in self.given() if operand.is_float]

    def wide_operands(self) -> list[Array | None]:
        """Return a copy of each operand's value, with floats in float64."""
        return [_widened(operand) if operand else None for operand in self.operands]


def _widened(operand: Tensor) -> Array:
    return operand.array.astype(np.float64) if operand.is_float else operand.array.copy()
