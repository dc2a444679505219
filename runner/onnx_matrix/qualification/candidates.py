"""What a qualification says. Cells are text, as they are printed in the run that it rests on."""

from dataclasses import dataclass, field
from typing import Literal

import msgspec

from onnx_matrix.diagnosis.findings import Explanation
from onnx_matrix.judging import Status, Unchecked
from onnx_matrix.matrix.waivers import Waiver
from onnx_matrix.record import Record
from onnx_matrix.tolerance import SpeedChange, SpeedMeasure

FILE = "qualification.json"

Decision = Literal["go", "no-go", "incomplete"]
Kind = Literal[
    "regressed",
    "unsettled",
    "waived",
    "fixed",
    "still-failing",
    "within-tolerance",
    "identical",
    "not-compared",
]
BLOCKING: tuple[Kind, ...] = ("regressed", "unsettled")


class Change(Record):
    """One case on one platform."""

    case: str
    cell: str
    """The candidate on that platform."""
    baseline: str
    change: Kind
    before: Status
    after: Status
    detail: str = ""
    operator: str = ""
    """The operator that a suite's case tests."""
    not_compared: tuple[Unchecked, ...] = ()

    @property
    def ran(self) -> bool:
        """Both cells could be had. Where not, a gap says why."""
        return "unavailable" not in (self.before, self.after)


class Waived(Change, kw_only=True):
    """A change that a waiver accepts, as it would have counted without one."""

    why: str
    until: str | None = None
    outputs: tuple[str, ...] = ()
    """Empty where the whole case is waived."""
    measure: SpeedMeasure | None = None
    """Set where the change is in speed or memory, and not in the outputs."""


class Timed(Record):
    """One measure of one case on one platform. From `measure` to `data_set`, it is a `Ratio`."""

    case: str
    cell: str
    baseline: str
    measure: SpeedMeasure
    change: SpeedChange
    ratio: float
    low: float
    high: float
    limit: float
    before: float
    after: float
    rounds: int
    is_slight: bool
    data_set: str
    waived: bool = False
    doubtful_outputs: bool = False
    """The candidate's outputs are wrong or unsettled."""

    @property
    def blocks(self) -> bool:
        return self.change in ("worse", "unsettled") and not self.waived

    @property
    def is_no_gain(self) -> bool:
        return self.change == "better" and self.doubtful_outputs


class Proposal(Record):
    """The keys of a waiver that would accept one regression."""

    case: str
    cells: str
    output: tuple[str, ...] = ()
    status: tuple[str, ...] = ()
    measure: tuple[str, ...] = ()


class UnusedWaiver(Record):
    waiver: Waiver
    expired: bool
    detail: str


class Gap(Record):
    """Something that a decision does not cover."""

    cell: str
    reason: str
    detail: str
    blocking: bool
    """It keeps the candidate from `go`."""
    cases: tuple[str, ...] = ()
    """Empty where it is the whole platform."""
    outputs: tuple[str, ...] = ()
    """The outputs of those cases whose values were not compared, where that is the gap."""
    waived: bool = False


class Candidate(Record):
    cell: str
    decision: Decision
    summary: str
    """The counts behind the decision, for people."""
    counts: dict[Kind, int]
    changes: tuple[Change, ...]
    """Regressed, unsettled, fixed and still failing, in that order."""
    within_tolerance: tuple[Change, ...]
    """Outputs that moved and still pass. Those that are the same bit for bit are only counted."""
    not_covered: tuple[Gap, ...]
    platforms: dict[str, str]
    """The candidate's cell on each platform, and the baseline's there."""
    operators: dict[str, dict[Kind, int]] = msgspec.field(default_factory=dict)
    """For a suite, the counts for each operator."""
    waived: tuple[Waived, ...] = ()
    waivers_needed: tuple[Proposal, ...] = ()
    speed: tuple[Timed, ...] = ()
    """Empty unless speed was asked for. What could not be measured is in `not_covered`."""

    def only(self, kind: Kind) -> list[Change]:
        return [change for change in (*self.changes, *self.within_tolerance) if change.change == kind]


@dataclass(frozen=True)
class Qualification:
    baseline: str
    candidates: tuple[Candidate, ...]
    """Releases oldest first, then builds."""
    folder: str = ""
    """The run that it rests on."""
    explanations: tuple[Explanation, ...] = ()
    notes_by_case: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """What was adjusted or left unused when the cases were read."""
    not_reached: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By case, the parts of its model that generated inputs did not reach."""
    strict: bool = False
    unused_waivers: tuple[UnusedWaiver, ...] = ()
    matrix: str = ""
    """The file that a new waiver would go in, if there is one."""
    keys_to_add: tuple[str, ...] = ("qualify", "waive")
    """The keys above a waiver that it does not have yet."""
    indent: int | None = 0
    """Of the first line that adds a waiver to it. None where it is not written so that lines can."""

    def losses(self) -> list[Timed]:
        """Return each case's measures that are worse and not waived, on the first cell that shows each."""
        firsts: dict[tuple[str, str], Timed] = {}
        for candidate in self.candidates:
            for row in candidate.speed:
                if row.change == "worse" and not row.waived:
                    firsts.setdefault((row.case, row.measure), row)
        return list(firsts.values())

    def distinct(self, kind: Kind) -> list[list[Change]]:
        """Group the changes that are likely to share a cause: one case or operator, runtime and status."""
        groups: dict[tuple[str, str, Status], list[Change]] = {}
        for candidate in self.candidates:
            for change in candidate.only(kind):
                if change.ran:
                    runtime = change.cell.partition("@")[0]
                    key = (change.operator or change.case, runtime, change.after)
                    groups.setdefault(key, []).append(change)
        return list(groups.values())

    @property
    def newest(self) -> Candidate | None:
        """The newest candidate that is `go`."""
        return next((each for each in reversed(self.candidates) if each.decision == "go"), None)

    @property
    def exit_code(self) -> int:
        decisions = {candidate.decision for candidate in self.candidates}
        if "go" in decisions:
            return 0
        return 1 if "no-go" in decisions else 3
