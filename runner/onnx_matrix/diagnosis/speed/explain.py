"""From a cell that is slower or larger to its releases, optimizer, nodes, workaround and bug report."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix import runtimes, versions
from onnx_matrix.cell import Cell
from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis import optimizers, workarounds
from onnx_matrix.diagnosis.bisection import history_of
from onnx_matrix.diagnosis.budget import Budget, OutOfTime
from onnx_matrix.diagnosis.bundle import contents, speed_issue, speed_repro
from onnx_matrix.diagnosis.explain import Explainer, save
from onnx_matrix.diagnosis.failure import Failure
from onnx_matrix.diagnosis.findings import DEFAULT_BUDGET, STEPS, Explanation, Workaround
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.reducer import Reduced
from onnx_matrix.diagnosis.speed import losses, releases
from onnx_matrix.diagnosis.speed.parts import PartSearch
from onnx_matrix.diagnosis.speed.slowdown import LikeForLike, Slowdown
from onnx_matrix.diagnosis.speed.timings import Timings, is_sound
from onnx_matrix.errors import UsageError
from onnx_matrix.execution.speed import Ratio
from onnx_matrix.execution.speed.phrases import ratio_words
from onnx_matrix.judging import FAILING
from onnx_matrix.reasons import Reason
from onnx_matrix.tolerance import SPEED_LIMITS, SpeedMeasure

_WITHOUT_SPEED = "Without --speed, explain finds out why."
_TO_SETTLE = "A quieter machine may settle it, or another limit under `qualify.speed` in a matrix."
# The session options that make a runtime hold more memory than a run needs.
_MEMORY_OPTIONS = ("arena", "mem_pattern")
# A release that cannot be had for one of these is not in this platform's range.
_NEVER_AVAILABLE = (Reason.NO_WHEEL, Reason.NO_PYTHON, Reason.IMPORT_FAILED, Reason.NO_SUCH_OPTION)


def explain(
    checker: Checker,
    spec: CaseSpec,
    first: Result,
    *,
    limits: Mapping[SpeedMeasure, float],
    measures: Collection[SpeedMeasure] = SPEED_LIMITS,
    good: Cell | None = None,
    steps: Collection[str] = STEPS,
    budget: float = DEFAULT_BUDGET,
    folder: Path,
) -> Explanation:
    """Explain the gravest of `measures` in which `first`'s cell is worse than `good`, or an older release.

    Every measure of `limits` is taken, so that a workaround does not cure one at the cost of another unseen.
    """
    prober = Prober(checker, spec, Failure())
    prober.remember([first])
    result = prober.seen[first.cell]
    explanation = Explanation(first.case, str(first.cell), result.status, result.verdict.detail)
    if result.outcome.state != "ok":
        note = f"It does not run the model, so it was not timed. {_WITHOUT_SPEED}"
        return save(replace(explanation, notes=(note,)), prober, folder)
    explanation = replace(explanation, notes=_notes_on_values(result))
    time_budget = Budget.of(budget)
    tried = []
    for timings in _baselines(prober, first.cell, good, limits, time_budget):
        tried.append(timings)
        ratios = timings.of(first.cell).ratios
        if worse := [ratio for ratio in ratios if ratio.change == "worse" and ratio.measure in measures]:
            whole = losses.gravest(worse)
            explanation = _as_worse(explanation, timings.baseline, ratios, whole)
            if good is None:
                note = "The baseline is the first older release found to be better; --good names another."
                explanation = replace(explanation, notes=(*explanation.notes, note))
            explainer = _SpeedExplainer(timings, whole, result, explanation, time_budget, folder / "bundle")
            return save(explainer.search(timings.baseline, (), steps), prober, folder)
        if timings.obstacle:
            break
    return save(_as_not_worse(explanation, result, tried, measures, prober), prober, folder)


def _notes_on_values(result: Result) -> tuple[str, ...]:
    if result.status == "pass":
        return ()
    state = "wrong" if result.status in FAILING else result.status
    return (f"Its values are {state}. {_WITHOUT_SPEED} {result.verdict.detail}",)


def _baselines(
    prober: Prober, cell: Cell, good: Cell | None, limits: Mapping[SpeedMeasure, float], budget: Budget
) -> Iterator[Timings]:
    """Yield `good`, or else older releases that are sound, the nearest first and the oldest last."""
    if good:
        result = prober.result(good)
        if not is_sound(result):
            raise UsageError(
                f"--good {good} is no baseline ({result.status}): {result.verdict.detail}",
                "Name another cell, or leave --good out.",
            )
        yield Timings(prober, good, limits)
        return
    history = history_of(prober, cell)
    older = history[: history.index(cell)]
    # Steps double, so a recent loss is cheap to find.
    stepped = [older[-(2**power)] for power in range(len(older).bit_length())]
    prober.budget = budget
    with contextlib.suppress(OutOfTime):
        for baseline in stepped:
            if is_sound(prober.result(baseline)):
                yield Timings(prober, baseline, limits)
        oldest = releases.oldest_sound(prober, older)
        if oldest and oldest not in stepped:
            yield Timings(prober, oldest, limits)


def _as_worse(explanation: Explanation, good: Cell, ratios: tuple[Ratio, ...], whole: Ratio) -> Explanation:
    notes = list(explanation.notes)
    for ratio in ratios:
        if ratio.change == "worse" and ratio != whole:
            notes.append(f"Its {ratio.measure} is worse too; --measure {ratio.measure} explains that.")
    return replace(
        explanation,
        status="worse",
        detail=f"Its {whole.measure} against {good} is {ratio_words(whole)}.",
        good=str(good),
        measure=whole.measure,
        speed=ratios,
        notes=tuple(notes),
    )


def _as_not_worse(
    explanation: Explanation,
    result: Result,
    tried: Sequence[Timings],
    measures: Collection[SpeedMeasure],
    prober: Prober,
) -> Explanation:
    """Say that no loss was found. That is a pass only if `measures` are settled against every baseline."""
    doubt, shown = _first_doubt(result.cell, tried, measures)
    doubt = doubt or _why_untried(prober)
    names = ", ".join(str(timings.baseline) for timings in tried)
    explanation = replace(
        explanation, detail=doubt or f"It is not worse than {names} in: {', '.join(measures)}."
    )
    if doubt and result.status not in FAILING:
        explanation = replace(explanation, status="inconclusive")
    if shown is None:
        return explanation
    ratios = tuple(ratio for ratio in shown.of(result.cell).ratios if ratio.measure in measures)
    return replace(explanation, good=str(shown.baseline), speed=ratios)


def _why_untried(prober: Prober) -> str:
    """Return why some release that might show a loss was no baseline, or nothing."""
    if prober.budget.has_ended:
        return "The time budget ended before the oldest release was tried; --budget sets a longer one."
    for result in prober.seen.values():
        if result.status == "unavailable" and result.verdict.reason not in _NEVER_AVAILABLE:
            return f"{result.cell} could not be tried; --good names a baseline. {result.verdict.detail}"
    return ""


def _first_doubt(
    cell: Cell, tried: Sequence[Timings], measures: Collection[SpeedMeasure]
) -> tuple[str, Timings | None]:
    """Return why the cell is not cleared and the timings that show it, or else nothing and the last ones."""
    if not tried:
        return "No older release could serve as a baseline. Name one with --good.", None
    for timings in tried:
        comparison = timings.of(cell)
        if timings.obstacle:
            return f"Nothing was timed. {timings.obstacle}", timings
        for unmeasured in comparison.unmeasured:
            if unmeasured.measure in measures:
                return f"Its {unmeasured.measure} could not be measured. {unmeasured.detail}", timings
        for ratio in comparison.ratios:
            if ratio.change == "unsettled" and ratio.measure in measures:
                return f"Its {ratio.measure} against {timings.baseline} is unsettled. {_TO_SETTLE}", timings
    return "", tried[-1]


class _SpeedExplainer(Explainer):
    """Runs the steps of `explain` on the measure of `whole`. It tries no other platform."""

    def __init__(
        self,
        timings: Timings,
        whole: Ratio,
        first: Result,
        explanation: Explanation,
        budget: Budget,
        bundle: Path,
    ) -> None:
        super().__init__(timings.prober, first, explanation, budget, bundle)
        self._timings = timings
        self._whole = whole
        self._baseline = timings.baseline
        self._prober.criterion = Slowdown(timings, (whole.measure,))

    def _search_cells(self, good: Cell | None, others: Sequence[Cell], steps: Collection[str]) -> None:
        cures = []
        if "releases" in steps and self._baseline.series == self._cell.series:
            with self._step("Searching the releases", share=0.4):
                found = releases.search(self._timings, self._range(), (self._whole.measure,), bad=self._cell)
                self._explanation = replace(self._explanation, bisection=found)
        elif "releases" in steps:
            self._note(f"{self._baseline} differs in more than its version, so no release was searched.")
        if "optimizer" in steps:
            with self._step("Searching the optimizers", share=0.5):
                self._find_optimizers()
                cures = self._memory_cures()
        if "reduce" in steps:
            parts = PartSearch(self._timings, self._cell, self._whole)
            with self._step("Timing each kind of operator", share=0.5):
                self._explanation = replace(self._explanation, account=parts.account())
            with self._step("Reducing the model", share=1):
                self._write_speed_bundle(parts.reduce())
        self._prober.budget = self._budget
        offers = [*cures, *workarounds.proven(self._prober, self._cell, self._explanation)]
        self._explanation = replace(self._explanation, workarounds=tuple(map(self._with_ratios, offers)))

    def _range(self) -> list[Cell]:
        """Return the releases from the baseline on, on the side of it where the cell lies."""
        cells = history_of(self._prober, self._cell)
        if self._baseline not in cells:
            cells = versions.oldest_first([self._baseline, *cells])
        position = cells.index(self._baseline)
        return cells[position:] if position < cells.index(self._cell) else cells[: position + 1]

    def _find_optimizers(self) -> None:
        criterion = LikeForLike(self._timings, (self._whole.measure,), bad=self._cell, whole=self._whole)
        sides = "on both sides " if self._baseline.runtime == self._cell.runtime else ""
        words = optimizers.Words("shows the loss", f"{sides}ends the loss")
        found = optimizers.find_optimizers(self._prober.judged_by(criterion), self._cell, words)
        self._explanation = replace(self._explanation, optimisation=found)

    def _memory_cures(self) -> list[Workaround]:
        option_code = runtimes.RUNTIMES[self._cell.runtime].option_code
        if self._whole.measure != "memory" or option_code is None:
            return []
        cures = []
        for key in _MEMORY_OPTIONS:
            if runtimes.resolved_options(self._cell).get(key) != "on":
                continue
            changed = self._cell.with_options(**{key: "off"})
            if self._prober.result(changed).status == "pass" and self._prober.ask(changed) == "good":
                cures.append(
                    workarounds.offer(f"Use {key}=off", option_code(key, "off"), self._prober, changed)
                )
        return cures

    def _with_ratios(self, workaround: Workaround) -> Workaround:
        by_name = {str(cell): comparison.ratios for cell, comparison in self._timings.made.items()}
        return replace(workaround, speed=by_name.get(workaround.cell, ()))

    def _write_speed_bundle(self, reduced: Reduced | None) -> None:
        if reduced is None:
            self._note("The loss does not show in a submodel of all the nodes, so nothing was reduced.")
            return
        folder = self._bundle
        case = contents.write_case(reduced, folder, self._checker.blobs)
        bad, good = self._checker.check([CaseSpec(case)], [self._cell, self._baseline])
        # Measured anew, since the search may have kept this submodel for a lucky measurement.
        ratio = self._timings.once(self._whole.measure, case, self._cell, self._baseline)
        doubts = []
        if ratio is None or ratio.change != "worse":
            doubts.append("Measured again, the reduced case is not worse beyond doubt.")
        if self._baseline.series != self._cell.series:
            doubts.append("The two sides differ in more than their version, so this may be no regression.")
        if bad.status in FAILING:
            doubts.append(f"On its own the reduced case is {bad.status}. {bad.verdict.detail}")
        flaw = speed_repro.write_and_check(case, good, bad, self._whole, folder, self._checker)
        if flaw:
            self._note(flaw)
        self._explanation = replace(
            self._explanation,
            reduction=replace(self._summary_of(reduced, case), speed=ratio),
            bundle=str(folder),
            reproduces=not flaw,
            doubts=tuple(doubts),
        )
        speed_issue.write(self._explanation, case, good, bad, folder)
