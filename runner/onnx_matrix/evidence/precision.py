"""Asks the witnesses again in float64, so that a weakness which they share in float32 wins no vote."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from onnx_matrix import arrays, storage
from onnx_matrix.cell import Cell
from onnx_matrix.evidence import inner_tensors, patchwork
from onnx_matrix.evidence.panel import Panel, run_around, witness_of
from onnx_matrix.graph.proto import pb
from onnx_matrix.graph.wide_copies import APPROXIMATED, MAY_OVERFLOW, Twin, Widener
from onnx_matrix.judging import Golden, Witness
from onnx_matrix.judging.comparison import compare
from onnx_matrix.judging.settings import CompareSettings
from onnx_matrix.reasons import Reason
from onnx_matrix.values import Values

# Beyond these magnitudes, a sum of squares or of products may leave float32's range.
_LARGE = 1e17
_SMALL = 1e-17
_CHUNK = 1 << 18


class HigherPrecision:
    """The runs in float64 of one case."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._widener = Widener(patchwork.whole_model(panel.standard_case))

    @cached_property
    def exact(self) -> Witness | None:
        """The reference's outputs in float64. None if the model has nothing to widen, or does not run so."""
        return self._run_wide(self._panel.reference.cell)

    def confirms(self, witness: Witness) -> bool:
        """Whether the witness gives the exact outputs, as it is or once it computes in float64."""
        if self.exact is None:
            return False
        return self._panel.agree(witness, self.exact) or self._panel.agree(
            self._run_wide(witness.cell), self.exact
        )

    def ruling(self, weak: Sequence[Witness]) -> Golden | None:
        """Return the golden, given the witnesses that reach the exact outputs only in float64.

        None if none of their nodes is wrong by itself: the model has then amplified mere rounding.
        """
        panel = self._panel
        assert self.exact
        misses = [miss for witness in weak for miss in self._misses(witness)]
        if not misses:
            return None
        faults = sorted({twin.operator for twin, outputs in misses if not _may_leave_range(twin, outputs)})
        if not faults:
            operators = ", ".join(sorted({twin.operator for twin, _ in misses}))
            description = f"{panel.both}, which differ as {operators} may leave float32's range on the way."
            return Golden("disputed", description, panel.reference, panel.ort)
        losers = " and ".join(witness.label for witness in weak)
        loss = f"In float32, {', '.join(faults)} overflows or loses precision on {losers}."
        if winner := panel.side_of(self.exact):
            # Its own cell is still a result, since other runs than its own have shown it to be right.
            return Golden("settled", f"{winner.label}, backed by runs in float64. {loss}", winner)
        winner = replace(self.exact, label=f"{self.exact.label} in float64")
        return Golden("settled", f"{winner.label}. {loss}", winner)

    def _operators_for(self, cell: Cell | None) -> Collection[str]:
        """Return the operators to widen. ONNX Runtime has only some of them in float64."""
        operators = self._widener.examples.keys() - self._panel.lacking
        if cell is None or cell.runtime != "ort":
            return operators
        probes = {name: self._widener.probe(name) for name in sorted(operators)}
        return operators - patchwork.refused(cell, probes, self._panel.case, self._panel.runner)

    def _run_wide(self, cell: Cell | None) -> Witness | None:
        operators = self._operators_for(cell)
        return self._run(cell, self._widener.widened(operators)) if operators else None

    def _run(self, cell: Cell | None, proto: "pb.ModelProto") -> Witness | None:
        panel = self._panel
        with inner_tensors.written(proto, panel.case.model) as model:
            outcome = run_around(cell, replace(panel.case, model=model), panel.lacking, panel.runner)
        return witness_of(cell, outcome)

    def _misses(self, weak: Witness) -> list[tuple[Twin, Values]]:
        """Return the nodes that the witness computes otherwise in float64, each with its run's tensors."""
        proto, twins = self._widener.with_twins(self._operators_for(weak.cell))
        witness = self._run(weak.cell, proto)
        if witness is None:
            return []
        assert self.exact
        at_outputs = self._panel.differences(weak, self.exact)
        blows_up = any(difference.kind == Reason.NON_FINITE for difference in at_outputs)
        settings = CompareSettings(storage.cached_blobs(), looks=False)
        misses = []
        for outputs in witness.outputs:
            for twin in twins:
                got = {twin.result: outputs[twin.result]}
                want = {twin.result: outputs[twin.wide_result]}
                if compare([got], [want], settings).differences or (blows_up and _gives_zero(twin, outputs)):
                    misses.append((twin, outputs))
        return misses


def without_shared_overflow(panel: Panel) -> Golden | None:
    """Return the golden in float64 if two witnesses agree on an overflow that is a fault. Otherwise None."""
    if all(map(_are_finite, panel.reference.outputs)):
        return None
    precision = HigherPrecision(panel)
    if precision.exact is None or panel.agree(precision.exact, panel.reference):
        return None
    ruling = precision.ruling([panel.reference])
    return ruling if ruling and ruling.origin == "settled" else None


def _are_finite(outputs: Values) -> bool:
    """Whether the float32 tensors among the outputs have no NaN and no infinity."""
    for value in outputs.values():
        if value.kind == "tensor" and value.dtype == "float32":
            chunks = arrays.chunks(value, storage.cached_blobs(), _CHUNK)
            if not all(np.isfinite(chunk).all() for chunk in chunks):
                return False
    return True


def _gives_zero(twin: Twin, outputs: Values) -> bool:
    """Whether a function gives 0 for a number that float32 holds well, which a Log or a Div then shows."""
    if twin.operator not in APPROXIMATED:
        return False
    got = arrays.load_tensor(outputs[twin.result], storage.cached_blobs())
    want = arrays.load_tensor(outputs[twin.wide_result], storage.cached_blobs())
    return bool(np.any((got == 0) & (np.abs(want) > _SMALL)))


def _may_leave_range(twin: Twin, outputs: Values) -> bool:
    """Whether the node's own formula, followed in float32, may overflow or underflow on these operands."""
    if twin.operator not in MAY_OVERFLOW:
        return False
    peaks = [arrays.load_tensor(outputs[name], storage.cached_blobs()).item() for name in twin.peaks]
    return any(peak > _LARGE or 0 < peak < _SMALL for peak in peaks)
