"""Where two model files first part ways, such as an original and its optimised copy.

The tensors that both models name are compared one at a time, each as the only output of its ancestors, so
that no fusion is prevented by exposing what lies inside it.
"""

import contextlib
from dataclasses import replace
from pathlib import Path

from onnx_matrix import arrays
from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis.budget import OutOfTime
from onnx_matrix.diagnosis.failure import any_beyond, differences_from_expected, stated_bounds
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.reduction import Reduced, failing_data_set
from onnx_matrix.diagnosis.submodels import Submodel, SubmodelRunner, discard
from onnx_matrix.evidence.goldens import other_case
from onnx_matrix.execution import Outcome
from onnx_matrix.graph import subgraphs
from onnx_matrix.graph.subgraphs import Graph, ShapeMode
from onnx_matrix.judging.judge import NOISE_FACTOR
from onnx_matrix.values import PLAIN_FLOATS, Value, Values

_MUCH = 0.25


def locate(prober: Prober, bad: Cell, trusted: Cell) -> Reduced | None:
    """None if the models do not differ in a tensor that both have."""
    first, case = prober.seen[bad], prober.spec.case
    if not first.verdict.differences:
        return None
    data_set = failing_data_set(first, case)
    ours = SubmodelRunner(
        prober.checker,
        replace(case, tolerance=stated_bounds(prober.spec, first, prober.checker.blobs)),
        data_set,
        bad,
    )
    theirs = SubmodelRunner(
        prober.checker, other_case(case, Path(prober.spec.golden.path)), data_set, trusted
    )
    pair = _Pair(prober, ours, theirs)
    tensor = first.verdict.differences[0].output
    if tensor not in pair.shared:
        return None
    # A float16 or quantised copy differs a little everywhere. So look first for a part that makes much of the
    # error on its own, then for one that exceeds the noise, and only then for any difference.
    error, noise = first.verdict.differences[0].error or 0.0, first.verdict.noise or 0.0
    floors = {floor for floor in (error * _MUCH, NOISE_FACTOR * noise) if floor < error}
    for floor in sorted({*floors, 0.0}, reverse=True):
        pair.floor = floor
        found, suspects = _first_difference(prober, pair, tensor)
        stop = set(pair.shared_above(found)) - set(suspects)
        if reduced := pair.reduced(found, stop, minimal=not suspects):
            return reduced
    # The difference can need the exact tensors of its own model, so the cut is dropped if it loses it.
    return pair.reduced(found, set(), minimal=False)


def _first_difference(prober: Prober, pair: "_Pair", tensor: str) -> tuple[str, list[str]]:
    """A tensor that differs, and those above it that there was no time to clear."""
    # Invariant: `tensor` differs, and of its shared ancestors only `suspects` may.
    suspects = pair.shared_above(tensor)
    with contextlib.suppress(OutOfTime):
        while suspects:
            prober.budget.check()
            middle = suspects[len(suspects) // 2]
            differs = pair.differs(middle)
            if differs is None:
                pair.shared.discard(middle)
                suspects.remove(middle)
            elif differs:
                tensor, suspects = middle, [name for name in pair.shared_above(middle) if name in suspects]
            else:
                clean = {middle, *pair.shared_above(middle)}
                suspects = [name for name in suspects if name not in clean]
    return tensor, suspects


class _Pair:
    def __init__(self, prober: Prober, ours: SubmodelRunner, theirs: SubmodelRunner) -> None:
        self._blobs = prober.checker.blobs
        self._ours, self._theirs = ours, theirs
        self._inputs = dict(ours.known)
        # Each tensor as the golden computes it, in our model's type.
        self._right: Values = {}
        self.shared = ours.graph.producer.keys() & theirs.graph.producer.keys()
        self.floor = 0.0
        """An error up to this is no difference."""
        self._probes = 0

    def shared_above(self, tensor: str) -> list[str]:
        """In our model's order."""
        ours, theirs = (_made_above(side.graph, tensor) for side in (self._ours, self._theirs))
        both = self.shared.intersection(theirs)
        return [name for name in ours if name in both]

    def differs(self, tensor: str) -> bool | None:
        """None where the name does not mean the same thing in both."""
        self._probes += 1
        ours, theirs = self._parts(tensor, set())
        if not ours or not theirs or not _alike(ours.outputs[tensor], theirs.outputs[tensor]):
            return None
        self._theirs.known |= theirs.outputs
        self._right[tensor] = self._cast(theirs.outputs[tensor], ours.outputs[tensor].dtype)
        case = self._ours.as_case(ours.model, ours.inputs, {tensor: self._right[tensor]})
        discard(case)
        return self._is_wrong(case, ours)

    def _cast(self, value: Value, dtype: str) -> Value:
        # A value that the type cannot hold stays as it is, so that a copy's overflow is a difference.
        return arrays.cast_floats(value, dtype, self._blobs, may_overflow=False)

    def _parts(self, tensor: str, stop: set[str]) -> list[Submodel | None]:
        sides = (self._ours, self._theirs)
        return [side.submodel(side.graph.ancestors([tensor], stop), [tensor], ShapeMode()) for side in sides]

    def _is_wrong(self, case: Case, ours: Submodel) -> bool:
        differences = differences_from_expected(case, Outcome("ok", (ours.outputs,)), self._blobs)
        return any_beyond(differences, self.floor)

    def reduced(self, tensor: str, stop: set[str], minimal: bool) -> Reduced | None:
        sides = (self._ours, self._theirs)
        cuts: list[str] = []
        # A cut must serve both models: where a tensor does not, the cut moves further up.
        for _ in range(len(stop) + 1):
            cuts = [name for side in sides for name in side.graph.cuts(side.graph.ancestors([tensor], stop))]
            unfit = {name for name in dict.fromkeys(cuts) if name in stop and self.differs(name) is not False}
            if not unfit:
                break
            stop = stop - unfit
        self._ours.known = self._inputs | {name: self._right[name] for name in cuts if name in stop}
        ours, theirs = self._parts(tensor, stop)
        if not ours or not theirs:
            return None
        # One set of inputs and expected outputs is to serve both files.
        got, right = ours.outputs[tensor], theirs.outputs[tensor]
        fits = _alike(got, right) and self._cast(right, got.dtype).dtype == got.dtype
        subgraphs.fit(theirs.model, [*ours.model.graph.input, *(ours.model.graph.output if fits else ())])
        subgraphs.share_inputs(ours.model, theirs.model)
        subgraphs.share_inputs(theirs.model, ours.model)
        inputs = theirs.inputs | ours.inputs
        outcome = self._theirs.run_trusted(theirs.model, inputs)
        if outcome.state != "ok":
            return None
        case = self._ours.as_case(ours.model, inputs, outcome.outputs[0])
        if not self._is_wrong(case, ours):
            return None
        golden = self._theirs.as_case(theirs.model, inputs, outcome.outputs[0])
        nodes, golden_nodes = self._ours.describe(ours.nodes), self._theirs.describe(theirs.nodes)
        return Reduced(case, nodes, self._probes, minimal, golden=golden, golden_nodes=golden_nodes)


def _alike(ours: Value, theirs: Value) -> bool:
    """The same in all but a float's precision."""
    floats = {ours.dtype, theirs.dtype} <= PLAIN_FLOATS
    return ours.shape == theirs.shape if floats else ours.describe() == theirs.describe()


def _made_above(graph: Graph, tensor: str) -> list[str]:
    above = graph.ancestors([tensor]) - {graph.producer[tensor]}
    return [name for number in sorted(above) for name in graph.nodes[number].output]
