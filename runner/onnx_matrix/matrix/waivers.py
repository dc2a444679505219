"""What `qualify:` in a matrix asks of a qualification."""

from onnx_matrix.record import Record
from onnx_matrix.tolerance import SpeedMeasure


class Waiver(Record):
    """A change that the user accepts, as it was written. A part that is left empty restricts nothing."""

    why: str
    case: tuple[str, ...] = ()
    cells: tuple[str, ...] = ()
    """Patterns of the candidate's cells."""
    output: tuple[str, ...] = ()
    status: tuple[str, ...] = ()
    """How the candidate may fail. Without it, a crash and a timeout are not accepted."""
    until: str | None = None
    """Its last day, as YYYY-MM-DD."""
    source: str = ""
    """Where it was written, such as `matrix.yaml:12`."""
    measure: tuple[SpeedMeasure, ...] = ()
    """With any, these measures of speed are waived and nothing else. With none, no measure is."""


class Policy(Record):
    strict: bool = False
    """Whatever was not compared rules out a `go`."""
    waivers: tuple[Waiver, ...] = ()
    listed_cases: tuple[str, ...] = ()
    """All the file's cases. A waiver that has the exact name of one is for that case alone."""
    keys_to_add: tuple[str, ...] = ("qualify", "waive")
    """The keys above a waiver that the file does not have yet."""
    speed: dict[SpeedMeasure, float] | None = None
    """The limit of each measure, if speed is to be measured."""
    indent: int | None = 0
    """Of the first line that adds a waiver. None where the file is not written so that lines can."""
