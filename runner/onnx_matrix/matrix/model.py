"""A matrix once it is read: every path found, every version resolved."""

from collections.abc import Collection
from typing import Literal

from msgspec import field

from onnx_matrix.cases import CaseSource
from onnx_matrix.cell import Build, Cell
from onnx_matrix.matrix.patterns import Pattern
from onnx_matrix.matrix.waivers import Policy
from onnx_matrix.record import Record
from onnx_matrix.tolerance import MetricSource, Tolerance


class GoldenChoice(Record):
    """Where a case's golden is to come from."""

    kind: Literal["auto", "cell", "model", "recorded", "outputs"] = "auto"
    cell: Cell | None = None
    path: str = ""
    insist: bool = False
    """Use it even where the case has expected outputs of its own."""


class CaseEntry(Record):
    source: CaseSource
    tolerances: tuple[Tolerance, ...] = (Tolerance(),)
    """From each source that states one, the weakest first."""
    golden: GoldenChoice = GoldenChoice()
    listed: bool = False
    """The matrix file lists it, so that --case finds it there."""
    suite: str = ""
    """The suite that brought it."""

    def tolerance_for(self, outputs: Collection[str]) -> Tolerance:
        """Return the one tolerance that the sources give a model with these outputs."""
        merged = self.tolerances[0].for_outputs(outputs)
        for stronger in self.tolerances[1:]:
            merged = stronger.for_outputs(outputs).over(merged)
        return merged


class OwnLimits(Record):
    """The outputs that one entry of the file gives a tolerance, and the cases that the entry finds."""

    outputs: tuple[str, ...]
    paths: tuple[str, ...]


class Expectation(Record):
    """A known fault: the status that these cases have on the cells that match."""

    cases: tuple[str, ...]
    cells: Pattern
    status: str
    why: str = ""


class Matrix(Record):
    cases: tuple[CaseEntry, ...] = ()
    cells: tuple[Cell, ...] = ()
    optional: tuple[Cell, ...] = ()
    """The cells that may be absent for lack of hardware."""
    expect: tuple[Expectation, ...] = ()
    """Least specific first."""
    builds: dict[str, Build] = field(default_factory=dict)
    path: str = ""
    tolerance: Tolerance = field(default_factory=Tolerance)
    golden: GoldenChoice = GoldenChoice()
    """The file's own tolerance and golden, for cases that are named beside it."""
    narrowed: bool = False
    """The command line chose other cases than all of the file's."""
    latest: dict[str, str] = field(default_factory=dict)
    """By package, the release that counts as the newest, where an earlier plan has fixed it."""
    metrics: dict[str, MetricSource] = field(default_factory=dict)
    """The code behind each metric that a tolerance names."""
    own_limits: tuple[OwnLimits, ...] = ()
    passed_over: tuple[str, ...] = ()
    """Paths that the user gave, or that a folder or a glob covered, and that are no cases."""
    policy: Policy = field(default_factory=Policy)
