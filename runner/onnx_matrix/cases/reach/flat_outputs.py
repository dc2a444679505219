"""An output that its last operator can hold flat as a goal: nothing before that operator then shows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from onnx_matrix.arrays import Array
from onnx_matrix.cases.reach import signals
from onnx_matrix.cases.reach.features import Tracer
from onnx_matrix.cases.reach.first_sample import FirstSample
from onnx_matrix.cases.reach.goals import Candidate
from onnx_matrix.cases.reach.hiding_places import SELECTORS
from onnx_matrix.record import Record

# For operators that saturate, the ends of their range and how near to one a value is flat.
_ENDS = {
    "HardSigmoid": (0, 1, 0.0),
    "LinearClassifier": (0, 1, 1e-4),
    "Sigmoid": (0, 1, 1e-2),
    "Softmax": (0, 1, 1e-4),
    "Tanh": (-1, 1, 1e-2),
}
_ROWS = 8


class FlatOutput(Record):
    """Its one part is the range in which the output follows the inputs."""

    watched: str
    last_op: str
    first: FirstSample
    tracer: Tracer

    @property
    def parts(self) -> set[int]:
        return {0}

    def reached_by(self, values: list[Array]) -> set[int]:
        return {0} if any(map(self._is_lively, values)) else set()

    def candidates(self, missing: set[int]) -> Iterator[Candidate]:
        yield from signals.standardised(self.first, self.tracer, _ROWS)
        # Every image of a batch would get the same picture, so one is enough.
        one_row = self.first.with_one_row()
        for changes in signals.structured(replace(self.first, tensors=self.first.tensors | one_row)):
            if changes:
                yield Candidate([one_row | changes])
        for changes in signals.rescaled(self.first, self.first.floats):
            if changes:
                yield Candidate([changes])

    def describe(self, missing: list[int]) -> str:
        if self.last_op in SELECTORS:
            return f"any element of '{self.watched}', which stays empty"
        return f"the working range of '{self.watched}', which its {self.last_op} holds flat"

    def _is_lively(self, value: Array) -> bool:
        if self.last_op in SELECTORS or not value.size or value.dtype.kind == "O":
            return value.size > 0
        if self.last_op in _ENDS:
            low, high, margin = _ENDS[self.last_op]
            exact = value.astype(np.float64)
            return bool(((np.abs(exact - low) > margin) & (np.abs(exact - high) > margin)).any())
        return bool(value.any() if value.size == 1 else (value != value.flat[0]).any())
