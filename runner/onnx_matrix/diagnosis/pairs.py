"""Where two model files first part ways, such as an original and its optimised copy.

The tensors that both models name are compared one at a time, each as the only output of its ancestors, so
that no fusion is prevented by exposing what lies inside it.
"""

from dataclasses import replace
from pathlib import Path

from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis.budget import OutOfTime
from onnx_matrix.diagnosis.inquiry import Inquiry
from onnx_matrix.diagnosis.parts import Dissection, discard
from onnx_matrix.diagnosis.reducing import Reduced, differences, failing_data_set, stated_bounds
from onnx_matrix.diagnosis.surgery import Graph, Style
from onnx_matrix.evidence.goldens import other_case
from onnx_matrix.execution import Outcome


def locate(inquiry: Inquiry, bad: Cell, trusted: Cell) -> Reduced | None:
    """None if the models do not differ in a tensor that both have."""
    first, case = inquiry.seen[bad], inquiry.subject.case
    if not first.verdict.differences:
        return None
    data_set = failing_data_set(first, len(case.data_sets))
    ours = Dissection(inquiry.lab, replace(case, tolerance=stated_bounds(inquiry, first)), data_set, bad)
    theirs = Dissection(inquiry.lab, other_case(case, Path(inquiry.subject.golden.path)), data_set, trusted)
    pair = _Pair(inquiry, ours, theirs)
    tensor = first.verdict.differences[0].output
    if tensor not in pair.shared:
        return None
    # Invariant: `tensor` differs, and of its shared ancestors only `suspects` may.
    suspects, minimal = pair.shared_above(tensor), True
    try:
        while suspects:
            inquiry.budget.check()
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
    except OutOfTime:
        minimal = False
    # The difference can need the exact tensors of its own model, so the cut is dropped if it loses it.
    stop = set(pair.shared_above(tensor)) - set(suspects)
    return pair.reduced(tensor, stop, minimal) or pair.reduced(tensor, set(), minimal=False)


class _Pair:
    def __init__(self, inquiry: Inquiry, ours: Dissection, theirs: Dissection) -> None:
        self._blobs = inquiry.lab.blobs
        self._ours, self._theirs = ours, theirs
        self._inputs = dict(ours.known), dict(theirs.known)
        self.shared = ours.graph.maker.keys() & theirs.graph.maker.keys()
        self._probes = 0

    def shared_above(self, tensor: str) -> list[str]:
        """In our model's order."""
        ours, theirs = (_made_above(side.graph, tensor) for side in (self._ours, self._theirs))
        both = self.shared.intersection(theirs)
        return [name for name in ours if name in both]

    def differs(self, tensor: str) -> bool | None:
        """None where the name does not mean the same thing in both."""
        self._probes += 1
        ours, theirs = (
            side.part(side.graph.ancestors([tensor]), [tensor], Style())
            for side in (self._ours, self._theirs)
        )
        if not ours or not theirs or ours.outputs[tensor].describe() != theirs.outputs[tensor].describe():
            return None
        self._theirs.known |= theirs.outputs
        case = self._ours.as_case(ours.model, ours.inputs, theirs.outputs)
        discard(case)
        return bool(differences(case, Outcome("ok", (ours.outputs,)), self._blobs))

    def reduced(self, tensor: str, stop: set[str], minimal: bool) -> Reduced | None:
        sides = (self._ours, self._theirs)
        cuts: list[str] = []
        # A cut must serve both models: where their types differ, as in a float16 copy, it moves further up.
        for _ in range(len(stop) + 1):
            cuts = [name for side in sides for name in side.graph.cuts(side.graph.ancestors([tensor], stop))]
            unfit = {name for name in cuts if name in stop and self.differs(name) is not False}
            if not unfit:
                break
            stop = stop - unfit
        self._ours.known = self._inputs[0] | {name: self._theirs.known[name] for name in cuts if name in stop}
        ours, theirs = (side.part(side.graph.ancestors([tensor], stop), [tensor], Style()) for side in sides)
        if not ours or not theirs:
            return None
        case = self._ours.as_case(ours.model, ours.inputs, theirs.outputs)
        if not differences(case, Outcome("ok", (ours.outputs,)), self._blobs):
            return None
        golden = self._theirs.as_case(theirs.model, theirs.inputs, theirs.outputs)
        nodes, golden_nodes = self._ours.graph.describe(ours.nodes), self._theirs.graph.describe(theirs.nodes)
        return Reduced(case, nodes, self._probes, minimal, golden=golden, golden_nodes=golden_nodes)


def _made_above(graph: Graph, tensor: str) -> list[str]:
    above = graph.ancestors([tensor]) - {graph.maker[tensor]}
    return [name for number in sorted(above) for name in graph.nodes[number].output]
