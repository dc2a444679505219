"""The measurements of one search. No time is cached, so each is made at most once here."""

import functools
from collections.abc import Mapping

from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.execution.speed import Comparison, Ratio, SpeedRequest
from onnx_matrix.judging import FAILING
from onnx_matrix.tolerance import SpeedMeasure


def is_sound(result: Result) -> bool:
    """Whether the cell ran the case, and its values are not known to be wrong."""
    return result.outcome.state == "ok" and result.status not in FAILING


class Timings:
    """Times cells against `baseline`, which the prober must have run."""

    def __init__(self, prober: Prober, baseline: Cell, limits: Mapping[SpeedMeasure, float]) -> None:
        self.prober = prober
        self.baseline = baseline
        self.limits = limits
        self.made: dict[Cell, Comparison] = {}

    @functools.cached_property
    def obstacle(self) -> str:
        """Why nothing can be held against the baseline, or nothing."""
        result = self.prober.seen[self.baseline]
        if not is_sound(result):
            return f"{self.baseline} is no baseline, since it is {result.status}. {result.verdict.detail}"
        if result.outcome.emulated or self.baseline.webgpu:
            # The runner refuses this at once, and says why.
            return self._compare(self.baseline).unmeasured[0].detail
        return ""

    def of(self, cell: Cell) -> Comparison:
        """Return every measure of a cell that has been run. It is empty where there is nothing to time."""
        if cell == self.baseline or self.obstacle or self.prober.seen[cell].outcome.state != "ok":
            return Comparison()
        if cell not in self.made:
            self.prober.checker.progress.say(f"Timing {cell} against {self.baseline}")
            self.made[cell] = self._compare(cell)
        return self.made[cell]

    def once(self, measure: SpeedMeasure, case: Case, cell: Cell, against: Cell) -> Ratio | None:
        """Take one measure of any case, and remember nothing."""
        request = SpeedRequest.of(case, against, cell, {measure: self.limits[measure]})
        return self.prober.checker.runner.compare_speed(request).ratio(measure)

    def _compare(self, cell: Cell) -> Comparison:
        case = self.prober.case_for(self.baseline, cell)
        return self.prober.checker.runner.compare_speed(
            SpeedRequest.of(case, self.baseline, cell, self.limits)
        )
