"""The two branches of an If, and the two sides of a Where that a switch decides, as goals."""

from collections.abc import Iterator

import numpy as np

from onnx_matrix.arrays import Array
from onnx_matrix.cases.reach.conditions import Conditions
from onnx_matrix.cases.reach.goals import Candidate, label
from onnx_matrix.graph.branch_counts import COUNTS, CountedIf
from onnx_matrix.graph.proto import pb
from onnx_matrix.record import Record


class Branches(Record):
    counted: CountedIf
    conditions: Conditions

    @property
    def watched(self) -> str:
        return COUNTS

    @property
    def parts(self) -> set[int]:
        return {self.counted.place, self.counted.place + 1}

    def reached_by(self, values: list[Array]) -> set[int]:
        return set(np.flatnonzero(sum(values)).tolist())

    def candidates(self, missing: set[int]) -> Iterator[Candidate]:
        nodes = (self.counted.node, *self.counted.enclosing)
        return self.conditions.candidates([node.input[0] for node in nodes])

    def describe(self, missing: list[int]) -> str:
        if len(missing) > 1:
            return f"either branch of {label(self.counted.node)}"
        side = "then" if missing == [self.counted.place] else "else"
        return f"the {side} branch of {label(self.counted.node)}"


class Sides(Record):
    """The parts are the values of the Where's condition."""

    node: "pb.NodeProto"
    conditions: Conditions

    @property
    def watched(self) -> str:
        return self.node.input[0]

    @property
    def parts(self) -> set[int]:
        return {False, True}

    def reached_by(self, values: list[Array]) -> set[int]:
        return {flag for value in values for flag in np.unique(value).tolist()}

    def candidates(self, missing: set[int]) -> Iterator[Candidate]:
        return self.conditions.candidates([self.watched])

    def describe(self, missing: list[int]) -> str:
        sides = " or ".join(str(bool(flag)).lower() for flag in missing)
        return f"the {sides} side of {label(self.node)}"
