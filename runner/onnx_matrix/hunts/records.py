"""What a hunt finds, as it is stored and reported."""

from dataclasses import dataclass, field
from typing import Literal

from onnx_matrix.record import Record

HUNT = "hunt.json"
FINDINGS = "findings"
FINDING = "finding.json"
INCONCLUSIVE = "inconclusive"
DEFAULT_SECONDS = 60.0

Ruling = Literal["inconclusive", "unconfirmed", "alike", "limit", "no-fault"]


class Finding(Record):
    """One distinct fault."""

    case: str
    """The folder of the reduced case, with the right outputs and the rest of its bundle."""
    cell: str
    status: str
    ops: tuple[str, ...]
    optimizers: tuple[str, ...]
    detail: str
    optimisation: str
    """A sentence on the levels and optimizers that the fault needs. Empty where the runtime has none."""
    golden: str
    """Where the right outputs come from."""
    good: str
    """A cell that passes the case."""
    reproduces: bool
    """Its script was run, and showed the fault. False only where no script can hold the case."""
    model: int
    """The number of the generated model that it was reduced from."""
    next_command: str
    suspects: int = 1
    """How many generated models were put down to it."""


class KnownFault(Record):
    """A case that the user named, and that fails on the cell."""

    case: str
    status: str
    ops: tuple[str, ...]
    optimizers: tuple[str, ...]
    suspects: int = 0


class SetAside(Record):
    """Suspects of one kind that gave no finding."""

    ruling: Ruling
    ops: tuple[str, ...]
    """Those of one of the models."""
    detail: str
    case: str = ""
    """For an inconclusive kind, the folder of that model."""
    suspects: int = 0


@dataclass(frozen=True)
class Hunt:
    cell: str
    seed: int
    folder: str
    command: str = ""
    """What to type to repeat it."""
    next_hunt: str = ""
    """What to type for a hunt with a new seed, to which this one's faults are known."""
    seconds: float = 0.0
    """The time that it took, without its preparation."""
    models: int = 0
    """Those that were screened. The unsupported and the unavailable are not among them."""
    suspects: int = 0
    unsupported: int = 0
    unavailable: dict[str, int] = field(default_factory=dict)
    """By reason, the models that could not be tried."""
    findings: tuple[Finding, ...] = ()
    known: tuple[KnownFault, ...] = ()
    set_aside: tuple[SetAside, ...] = ()
    max_opset: int = 0
    """The newest that the cell took in a probe, and so the newest that was generated."""
    types_left_out: tuple[str, ...] = ()
    """The element types that it did not take in a probe, or computes in fewer bits."""
    operators: dict[str, int] = field(default_factory=dict)
    """How many of the screened models have each."""
    patterns: dict[str, int] = field(default_factory=dict)
    logged: int = 0
    """The models for which the runtime's log of optimizers was read."""
    optimizers: dict[str, int] = field(default_factory=dict)
    """For each optimizer in that log, how many of those models it changed."""
    notes: tuple[str, ...] = ()
    problem: str = ""
    """Why the cell could not be had, or was lost on the way."""
    finished: bool = False
    """False while it runs, and after an interrupt."""

    def count(self, ruling: Ruling) -> int:
        """Return how many suspects were set aside with this ruling."""
        return sum(each.suspects for each in self.set_aside if each.ruling == ruling)

    @property
    def exit_code(self) -> int:
        """1 for a finding; 3 if anything is unsettled, or nothing was screened; otherwise 0."""
        if self.findings:
            return 1
        if self.problem or self.unavailable or not self.finished or not self.models:
            return 3
        return 3 if self.count("inconclusive") or self.count("unconfirmed") else 0
