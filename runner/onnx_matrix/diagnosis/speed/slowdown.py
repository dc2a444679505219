"""The criterion of a case that is slower or larger than on a baseline."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field

from onnx_matrix import versions
from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis import optimizers
from onnx_matrix.diagnosis.criterion import SubmodelTest, Trial
from onnx_matrix.diagnosis.findings import Answer
from onnx_matrix.diagnosis.speed import losses
from onnx_matrix.diagnosis.speed.timings import Timings, is_sound
from onnx_matrix.execution import Outcome
from onnx_matrix.execution.speed import Ratio
from onnx_matrix.record import Record
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import SpeedMeasure
from onnx_matrix.values import Values


@dataclass(frozen=True)
class Slowdown:
    """A cell is bad if one of `measures` is worse. It is good if all are settled and its values not wrong."""

    timings: Timings
    measures: tuple[SpeedMeasure, ...]
    least_loss: float = 0.0
    """What a submodel must lose in the first of the measures, in seconds or bytes."""

    def answer(self, result: Result, seen: Collection[Result]) -> Answer:
        changes = {ratio.change for ratio in self._ratios(result)}
        if "worse" in changes:
            return "bad"
        if self.timings.obstacle or not is_sound(result) or "unsettled" in changes:
            return "skipped"
        return "good" if changes or result.cell == self.timings.baseline else "skipped"

    def is_clear(self, result: Result, fault: Result) -> bool:
        return self.answer(result, ()) == "good"

    def kind(self, result: Result) -> Hashable:
        return tuple(ratio.measure for ratio in self._ratios(result) if ratio.change == "worse")

    def standing(self, result: Result) -> str:
        ratios = self._ratios(result)
        if not ratios and result.cell == self.timings.baseline:
            return "it is the baseline"
        if not ratios:
            return f"it could not be timed (its status is {result.status})"
        if any(ratio.change == "unsettled" for ratio in ratios):
            return "its speed is unsettled"
        return f"it is not worse than {self.timings.baseline.version}"

    def first_to_try(self, cells: Sequence[Cell]) -> Sequence[Cell]:
        """Return the first release of each minor version, and the newest: a patch seldom changes speed."""
        firsts: dict[Hashable, Cell] = {}
        for cell in cells:
            firsts.setdefault(cell.build or versions.numbers(cell.version)[:2], cell)
        return list(dict.fromkeys([*firsts.values(), cells[-1]]))

    def submodel_tests(
        self, spec: CaseSpec, fault: Result, upstream: Collection[str], blobs: Blobs
    ) -> Sequence[SubmodelTest]:
        return [_SameLoss(self.timings, self.measures[0], self.least_loss)]

    def _ratios(self, result: Result) -> list[Ratio]:
        return [ratio for ratio in self.timings.of(result.cell).ratios if ratio.measure in self.measures]


@dataclass(frozen=True, kw_only=True)
class LikeForLike(Slowdown):
    """For the search of the optimizers: the baseline is given each change that is made to the cell `bad`.

    Against the baseline as it is, switching optimizers off would cure any load time and no latency.
    """

    bad: Cell
    whole: Ratio
    """That of `bad` itself."""
    _made: dict[Cell, Ratio | None] = field(default_factory=dict)

    def answer(self, result: Result, seen: Collection[Result]) -> Answer:
        if result.cell == self.bad:
            return "bad"
        ratio = self._ratio(result.cell) if is_sound(result) else None
        if ratio is None:
            return "skipped"
        if ratio.change == "worse" or losses.holds_most(ratio, self.whole):
            return "bad"
        return "good" if losses.is_gone(ratio, losses.MOST * losses.loss_of(self.whole)) else "skipped"

    def _ratio(self, cell: Cell) -> Ratio | None:
        if cell not in self._made:
            timings = self.timings
            case = timings.prober.case_for(timings.baseline, self.bad)
            against = self._baseline_like(cell)
            self._made[cell] = timings.once(self.whole.measure, case, cell, against)
        return self._made[cell]

    def _baseline_like(self, cell: Cell) -> Cell:
        baseline = self.timings.baseline
        if baseline.runtime != cell.runtime:
            return baseline
        if cell.option("opt") != self.bad.option("opt"):
            baseline = baseline.with_options(opt=cell.option("opt"))
        if names := set(optimizers.disabled_in(cell)) - set(optimizers.disabled_in(self.bad)):
            baseline = optimizers.without(baseline, names)
        return baseline


class _SameLoss(Record):
    """A submodel counts only if it is worse, and by an amount that matters to the whole model."""

    timings: Timings
    measure: SpeedMeasure
    least_loss: float
    tolerance = None

    def rules_out(self, outcome: Outcome, expected: Values) -> bool:
        return outcome.state != "ok"

    def shows_fault(self, trial: Trial) -> bool:
        ratio = self._ratio(trial)
        return ratio is not None and ratio.change == "worse" and losses.loss_of(ratio) >= self.least_loss

    def is_clear(self, trial: Trial) -> bool:
        ratio = self._ratio(trial)
        return ratio is not None and losses.is_gone(ratio, self.least_loss)

    def _ratio(self, trial: Trial) -> Ratio | None:
        return self.timings.once(self.measure, trial.case, trial.cell, self.timings.baseline)
