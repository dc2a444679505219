"""The leaves of a tree ensemble as a goal."""

from collections.abc import Iterator

import numpy as np

from onnx_matrix.arrays import Array
from onnx_matrix.cases.reach import leaf_rows, signals
from onnx_matrix.cases.reach.features import Tracer
from onnx_matrix.cases.reach.first_sample import FirstSample
from onnx_matrix.cases.reach.goals import Candidate, examples, label
from onnx_matrix.graph.proto import pb
from onnx_matrix.graph.trees import LEAF, Ensemble
from onnx_matrix.record import Record

# A row is taken out where the vote is tied, and its leaves then need another.
_ATTEMPTS = 3


class Leaves(Record):
    node: "pb.NodeProto"
    ensemble: Ensemble
    first: FirstSample
    tracer: Tracer

    @property
    def watched(self) -> str:
        return self.node.input[0]

    @property
    def parts(self) -> set[int]:
        return set(np.flatnonzero(self.ensemble.modes == LEAF).tolist())

    def reached_by(self, values: list[Array]) -> set[int]:
        rows = np.concatenate([np.atleast_2d(value) for value in values])
        return self.ensemble.leaves_of(rows.astype(np.float64))

    def candidates(self, missing: set[int]) -> Iterator[Candidate]:
        features = self.tracer.features_of(self.watched)
        for attempt in range(_ATTEMPTS):
            table = leaf_rows.table_for(self.ensemble, missing, features, self.first, attempt)
            if not table:
                break
            yield Candidate(self.first.from_table(table))
        if not features or None in features or len(features) <= self.ensemble.features.max():
            yield from signals.random_tables(self.first, self.tracer)

    def describe(self, missing: list[int]) -> str:
        names = examples([self.ensemble.describe_leaf(node) for node in missing])
        return f"{len(missing):,} of the {len(self.parts):,} leaves of {label(self.node)} {names}"
