"""What the waivers leave of a change, and the waiver that would accept the rest."""

from collections.abc import Sequence
from dataclasses import replace

from onnx_matrix.cell import Cell
from onnx_matrix.matrix.waivers import Waiver
from onnx_matrix.qualification.candidates import BLOCKING, Change, Proposal, Waived
from onnx_matrix.qualification.case_change import CaseChange
from onnx_matrix.qualification.gaps import gap_in, leaves_case_open, open_outputs
from onnx_matrix.qualification.upgrades import CellPair
from onnx_matrix.qualification.waiver_list import WaiverList, outputs_of
from onnx_matrix.record import Record


class Ruling(Record):
    change: Change
    """What counts towards the decision."""
    waived: tuple[Waived, ...] = ()
    proposal: Proposal | None = None
    """For a regression that remains."""


def rule_on(found: CaseChange, cell: Cell, waivers: WaiverList) -> Ruling:
    """Apply the waivers to what became of one case on the candidate's `cell`."""
    change = found.change
    blocks = change.change in BLOCKING
    if not blocks and not leaves_case_open(change):
        return Ruling(change)
    in_force = waivers.in_force(change.case, cell)
    if not in_force and change.change != "regressed":
        return Ruling(change)
    failures = found.failures()
    accepting = [waiver for waiver in in_force if waivers.accepts(waiver, cell, failures)]
    if whole := [waiver for waiver in accepting if not waiver.output]:
        shown = change if blocks else _as_not_compared(change)
        waived = tuple(_waive(shown, waiver, waivers) for waiver in whole)
        return Ruling(replace(change, change="waived") if blocks else change, waived)
    if failures != {"mismatch"}:
        is_regression = change.change == "regressed"
        proposal = Proposal(change.case, change.cell, status=tuple(sorted(failures)))
        return Ruling(change, proposal=proposal if is_regression else None)
    return _rule_by_output(found, accepting, waivers)


def waive_absent(cell_pair: CellPair, case_names: Sequence[str], waivers: WaiverList) -> list[Waived]:
    """Return what the waivers accept on a platform that lacks one of the two releases."""
    cell = cell_pair.after
    detail = " ".join(why for _, why in cell_pair.absent)
    waived = []
    for case in case_names:
        change = Change(
            case, str(cell), str(cell_pair.before), "not-compared", "unavailable", "unavailable", detail
        )
        for waiver in waivers.in_force(case, cell):
            if not waiver.output and waivers.accepts(waiver, cell, ["unavailable"]):
                waived.append(_waive(change, waiver, waivers))
    return waived


def _rule_by_output(found: CaseChange, accepting: Sequence[Waiver], waivers: WaiverList) -> Ruling:
    """Judge the case again without the outputs that are waived. Whatever still blocks remains."""
    change = found.change
    waived = []
    for waiver in accepting:
        outputs = outputs_of(waiver, found.outputs)
        if outputs and (own_part := found.blocking_in(outputs)):
            waived.append(_waive(own_part, waiver, waivers, outputs))
        elif not_compared := [name for name in open_outputs(change) if name in outputs]:
            waived.append(_waive(_as_not_compared(change), waiver, waivers, not_compared))
    left_out = {name for each in waived for name in each.outputs}
    if change.change in BLOCKING:
        change = found.blocking_without(left_out) or replace(change, change="waived")
    proposal = _propose_outputs(found, left_out) if change.change == "regressed" else None
    return Ruling(change, tuple(waived), proposal)


def _propose_outputs(found: CaseChange, left_out: set[str]) -> Proposal:
    """Return a waiver of the outputs that block, or of every output if that would not be enough."""
    change = found.change
    outputs = [name for name in found.outputs if name not in left_out and found.blocking_in([name])]
    if found.blocking_without([*left_out, *outputs]):
        return Proposal(change.case, change.cell, status=("mismatch",))
    return Proposal(change.case, change.cell, output=tuple(outputs))


def _as_not_compared(change: Change) -> Change:
    """Return a change that says what was not compared in this one, which blocks in no other way."""
    gap = gap_in(change)
    assert gap
    return replace(change, change="not-compared", detail=gap.detail)


def _waive(change: Change, waiver: Waiver, waivers: WaiverList, outputs: Sequence[str] = ()) -> Waived:
    """Record that a waiver accepts this change."""
    waivers.mark_used(waiver)
    return Waived(**vars(change), why=waiver.why, until=waiver.until, outputs=tuple(outputs))
