"""Settles a case on which onnx.reference and ONNX Runtime disagree: in float64, or by further witnesses."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from onnx_matrix.cases import Case
from onnx_matrix.evidence.panel import REFUSALS, Panel, run_around, witness_of
from onnx_matrix.evidence.patchwork import Patchwork
from onnx_matrix.evidence.perturbation import DECIDING
from onnx_matrix.evidence.precision import HigherPrecision
from onnx_matrix.host import IS_LINUX, host_arch
from onnx_matrix.judging import Difference, Golden, Witness
from onnx_matrix.reasons import Reason

# Old enough to lack the newest faults of the reference, and new enough for today's opsets.
_OLDER_REFERENCE = "reference@1.22"
_OLDER_ORT = "ort@1.20/opt=disable"
_INDEPENDENT = ("openvino@latest", "tvm@latest")
_INTEGER_PRODUCTS = {"ConvInteger", "MatMulInteger", "QLinearConv", "QLinearMatMul"}
# The reference has these from their specifications, as it has those outside ONNX's own domain.
_RECURRENT = {"GRU", "LSTM", "RNN"}
# These turn the last bit of an operand into another result.
_DISCONTINUOUS = DECIDING | {"Cast", "DynamicQuantizeLinear", "Mod", "NonMaxSuppression", "QuantizeLinear"}
# Only results in float64 are disputed over a relative error that is smaller.
_FLOAT32_ERROR = 1e-6

# Each further witness, with the side that it agrees with.
_Votes = list[tuple[Witness, Witness]]


class Dispute:
    """One such case. `dense` is the case without sparse weights, as further witnesses get it."""

    def __init__(self, panel: Panel, differences: Sequence[Difference], dense: Case) -> None:
        self._panel = panel
        self._differences = differences
        self._dense = dense
        self._precision = HigherPrecision(panel)

    def golden(self) -> Golden:
        """Return the golden, settled if it can be."""
        if self._precision.confirms(self._panel.ort):
            return self._on_precision([self._panel.ort, self._panel.reference])
        votes = self._votes()
        if self._backed(votes) is self._panel.ort and self._precision.exact:
            voters = [voter for voter, _ in votes]
            if converts := list(filter(self._is_exact_only_in_float64, voters)):
                return self._on_precision(converts, votes)
            if self._may_share_an_overflow(voters):
                return self._unsettled()
        return self._by_votes(votes)

    def _on_precision(self, witnesses: Sequence[Witness], votes: _Votes | None = None) -> Golden:
        """Return the golden where two witnesses agree in float64, so that the dispute is about precision."""
        panel = self._panel
        exact = self._precision.exact
        assert exact
        weak = [witness for witness in witnesses if not panel.agree(witness, exact)]
        if ruling := self._precision.ruling(weak):
            return ruling
        if not _DISCONTINUOUS.isdisjoint(panel.case.model.ops) and not self._has_non_finite():
            description = f"{panel.both}, which differ by a rounding that the model may turn into a jump."
            return Golden("disputed", description, panel.reference, panel.ort)
        votes = votes or self._votes()
        winner = self._backed(votes)
        return self._by_votes(votes) if panel.agree(winner, exact) else self._unsettled()

    def _is_exact_only_in_float64(self, voter: Witness) -> bool:
        exact = self._precision.exact
        return exact is not None and not self._panel.agree(voter, exact) and self._precision.confirms(voter)

    def _may_share_an_overflow(self, voters: Sequence[Witness]) -> bool:
        """Whether only runtimes that compute in float32 back a NaN or an infinity against a number."""
        if any(voter.cell and voter.cell.runtime == "reference" for voter in voters):
            return False
        non_finite = [each for each in self._differences if each.kind == Reason.NON_FINITE]
        return any(_is_number(difference.want) for difference in non_finite)

    def _has_non_finite(self) -> bool:
        return any(difference.kind == Reason.NON_FINITE for difference in self._differences)

    def _by_votes(self, votes: _Votes) -> Golden:
        winner = self._backed(votes)
        if winner is None:
            return replace(self._unsettled(), follows_specification=not votes and self._lies_in_specified)
        loser = self._panel.ort if winner is self._panel.reference else self._panel.reference
        voters = " and ".join(voter.label for voter, _ in votes)
        description = f"{winner.label}, backed by {voters} against {loser.label}."
        return Golden("settled", description, winner, itself=winner.cell)

    def _unsettled(self) -> Golden:
        panel = self._panel
        first = self._differences[0]
        values = f"{first.want} and {first.got} at {list(first.index)}" if first.got else first.detail
        description = f"Disputed: {panel.both} differ in {first.output} ({values})."
        return Golden("disputed", description, panel.reference, panel.ort)

    def _backed(self, votes: _Votes) -> Witness | None:
        """Return the side that has all the votes, if there is one."""
        backed = {side.label: side for _, side in votes}
        return votes[0][1] if len(backed) == 1 else None

    def _votes(self) -> _Votes:
        """Ask further witnesses in turn, and return the first votes that count."""
        panel = self._panel
        panel.runner.log(f"{panel.case.name}: {panel.both} disagree; asking further witnesses")
        # A relative shares its kin's faults, so it counts only when it sides against them. Relatives come
        # first because unrelated runtimes can share a CPU's quirk, such as int8 products that saturate.
        other_arch = "x86_64" if host_arch() == "arm64" else "arm64"
        place = other_arch if IS_LINUX else f"linux/{other_arch}"  # only Linux can be emulated
        relatives = {_OLDER_REFERENCE: panel.reference, f"ort@latest/{place}/opt=disable": panel.ort}
        if self._lies_in_specified:
            # Elsewhere the reference may have copied an old release's fault.
            relatives[_OLDER_ORT] = panel.ort
        for relative, kin in relatives.items():
            votes = self._ask([relative])
            if any(side is not kin for _, side in votes):
                return votes
        votes = self._ask(_INDEPENDENT)
        if self._is_finer_than_float32:
            votes = [(voter, side) for voter, side in votes if not voter.label.startswith("openvino")]
        return [] if self._may_share_a_quirk(votes) else votes

    def _ask(self, cell_strings: Sequence[str]) -> _Votes:
        """Return the vote of each of these cells that agrees with exactly one side."""
        panel = self._panel
        cells = [panel.runner.cell(text) for text in cell_strings]
        outcomes = panel.runner.run_briefly([(cell, self._dense) for cell in cells])
        votes = []
        for cell, outcome in zip(cells, outcomes, strict=True):
            if outcome.state in REFUSALS and self._undisputed_operators:
                outcome = run_around(cell, self._dense, self._undisputed_operators, panel.runner)
            witness = witness_of(cell, outcome)
            side = panel.side_of(witness)
            if witness and side:
                votes.append((witness, side))
        return votes

    def _may_share_a_quirk(self, votes: _Votes) -> bool:
        """Whether only OpenVINO backs ONNX Runtime on integer products, which saturate alike on one CPU."""
        if _INTEGER_PRODUCTS.isdisjoint(self._panel.case.model.ops):
            return False
        return all(voter.label.startswith("openvino") and side is self._panel.ort for voter, side in votes)

    @property
    def _is_finer_than_float32(self) -> bool:
        """Whether the sides differ only by digits that OpenVINO, which has no float64, cannot compute."""
        errors = [each.error if each.measure == "relative" else None for each in self._differences]
        return all(error is not None and error < _FLOAT32_ERROR for error in errors)

    @cached_property
    def _patchwork(self) -> Patchwork:
        return Patchwork(self._panel.standard_case, self._panel.runner)

    @cached_property
    def _specified(self) -> set[str]:
        """The model's operators that the reference computes by their specifications, and few others run."""
        operators = {name for name in self._patchwork.operators if "." in name or name in _RECURRENT}
        return operators.difference(self._panel.lacking)

    @cached_property
    def _side_without_specified(self) -> Witness | None:
        """The side that the reference takes when ONNX Runtime runs those operators for it."""
        panel = self._panel
        if not self._specified:
            return panel.reference
        cell = panel.reference.cell
        outcome = self._patchwork.run(cell, self._specified.union(panel.lacking))
        return panel.side_of(witness_of(cell, outcome))

    @property
    def _lies_in_specified(self) -> bool:
        """Whether those operators alone make the two sides differ."""
        return self._side_without_specified is self._panel.ort

    @property
    def _undisputed_operators(self) -> set[str]:
        """The operators that ONNX Runtime may run for a further witness without swaying its vote."""
        if self._side_without_specified is self._panel.reference:
            return self._specified.union(self._panel.lacking)
        return set(self._panel.lacking)


def _is_number(text: str) -> bool:
    """Whether a value in a `Difference` is a finite real number."""
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False
