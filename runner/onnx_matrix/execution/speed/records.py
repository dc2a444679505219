"""What a measurement of speed is asked, and what it finds."""

from collections.abc import Mapping

from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.execution.outcome import Request
from onnx_matrix.record import Record
from onnx_matrix.tolerance import SPEED_LIMITS, SpeedChange, SpeedMeasure
from onnx_matrix.worker.protocol import State


class SpeedRequest(Record):
    """Two sides whose cases have data sets of the same shapes."""

    before: Request
    after: Request
    limits: dict[SpeedMeasure, float]
    """The measures that are wanted, each with the highest ratio that is not `worse`."""

    @classmethod
    def of(
        cls, case: Case, before: Cell, after: Cell, limits: Mapping[SpeedMeasure, float] = SPEED_LIMITS
    ) -> "SpeedRequest":
        return cls(Request(before, case), Request(after, case), dict(limits))


class Ratio(Record):
    """One measure of the side `after`, over that of the side `before`."""

    measure: SpeedMeasure
    change: SpeedChange
    ratio: float
    low: float
    high: float
    limit: float
    before: float
    """The median, in seconds or bytes. It means nothing beside a figure from another measurement."""
    after: float
    """`before` times the ratio."""
    rounds: int
    is_slight: bool = False
    """The interval passes the limit, and it is `same` only because the difference is too small to matter."""
    data_set: str = ""
    """Where the case has several: the one that fared worst, or that sets the peak memory."""


class Unmeasured(Record):
    measure: SpeedMeasure
    detail: str
    failure: State | None = None
    """How a side failed, or `unavailable`. None where these cells can never give this measure."""

    @property
    def failed(self) -> bool:
        return self.failure is not None


class Comparison(Record):
    """Each measure that was wanted is in one of the two."""

    ratios: tuple[Ratio, ...] = ()
    unmeasured: tuple[Unmeasured, ...] = ()

    def ratio(self, measure: SpeedMeasure) -> Ratio | None:
        return next((ratio for ratio in self.ratios if ratio.measure == measure), None)


def nothing_measured(request: SpeedRequest, detail: str, failure: State | None = None) -> Comparison:
    return Comparison(unmeasured=tuple(Unmeasured(measure, detail, failure) for measure in request.limits))
