"""From one failing cell to its releases, platforms, optimizer, nodes, workaround and bug report."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis import (
    axes,
    good_cells,
    model_pairs,
    optimizers,
    reduction,
    repeats,
    session_axes,
    workarounds,
)
from onnx_matrix.diagnosis.bisection import bisect, history_of
from onnx_matrix.diagnosis.budget import Budget, OutOfTime
from onnx_matrix.diagnosis.bundle import contents, doubts, issue
from onnx_matrix.diagnosis.criterion import Criterion
from onnx_matrix.diagnosis.failure import Failure
from onnx_matrix.diagnosis.findings import DEFAULT_BUDGET, EXPLANATION, STEPS, Explanation, Reduction
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.reducer import Reduced
from onnx_matrix.errors import UsageError
from onnx_matrix.evidence.runner import UNOPTIMISED
from onnx_matrix.judging import FAILING, Golden, Witness
from onnx_matrix.judging.comparison import compare
from onnx_matrix.judging.settings import settings_for
from onnx_matrix.reasons import Reason
from onnx_matrix.values import Values

_MIN_REPEATS = 2
_OF_AN_ORT_FILE = (
    "A .ort file was optimised when it was converted, so no optimizer of that conversion can be named: for "
    "that, explain the original on the release that converted it. Nodes and bundles come from an ONNX copy "
    "of the file's graph, which cannot show a fault in reading the format."
)
_OF_A_CLOSED_ORT_FILE = (
    "The newest ONNX Runtime cannot open this .ort file on its own, so its nodes are unknown and nothing can "
    "be reduced. Explain the model that it was converted from."
)


def explain(
    checker: Checker,
    spec: CaseSpec,
    first: Result,
    *,
    golden: Golden | None = None,
    criterion: Criterion | None = None,
    good: Cell | None = None,
    others: Sequence[Cell] = (),
    steps: Collection[str] = STEPS,
    budget: float = DEFAULT_BUDGET,
    repeat: int = 1,
    folder: Path,
) -> Explanation:
    """Explain `first`, the case's result on one cell, and write the explanation into `folder`.

    `golden` is the one that `first` was judged by, if that is not the case's own. `others` are the matrix's
    cells, whose platforms are tried too.
    """
    notes = []
    so_far = checker.evidence_for(spec, golden).golden
    side = _side_to_take(checker, spec, so_far, first)
    if side:
        golden = replace(so_far, witness=side, rival=None)
        if first.verdict.reason == Reason.GOLDEN_DISPUTED:
            notes.append(
                f"The golden is disputed, and this takes {side.label} as right. "
                f"If that is the one at fault, {first.cell} is not."
            )
    criterion = criterion or Failure(doubts_count=first.status == "inconclusive")
    prober = Prober(checker, spec, criterion, golden=golden)
    prober.remember([first])
    if prober.seen[first.cell].status in FAILING:
        # If the cell refuses the file's stamp, this is the fault of the restamped copy.
        first = prober.seen[first.cell]
    elif first.cell in prober.refusals:
        notes.append(f"The restamped copy's status is {prober.seen[first.cell].status}.")
    time_budget = Budget.of(budget)
    explanation, is_steady = repeats.confirm(prober, first, max(_MIN_REPEATS, repeat - 1))
    explainer = Explainer(prober, first, explanation, time_budget, folder / "bundle")
    if is_steady:
        explanation = explainer.search(good, others, steps)
    elif first.verdict.reason == Reason.CONTRADICTORY_MODEL and not explanation.flaky:
        notes.append("The runtime is not at fault, so nothing was searched and there is no bug report.")
    elif explanation.flaky:
        explanation = explainer.try_session_options(steps)
    return save(replace(explanation, notes=(*notes, *explanation.notes)), prober, folder)


def save(explanation: Explanation, prober: Prober, folder: Path) -> Explanation:
    """Add what was adjusted in the case, and store the explanation in `folder`."""
    case = prober.spec.case
    explanation = replace(explanation, case_notes=case.notes, not_reached=case.not_reached)
    explanation = replace(explanation, restamped=prober.restamping())
    storage.save(folder / EXPLANATION, explanation)
    return explanation


def _side_to_take(checker: Checker, spec: CaseSpec, golden: Golden, result: Result) -> Witness | None:
    """If a dispute leaves the result in doubt, return the source that it differs from."""
    if result.status != "inconclusive" or result.outcome.state != "ok":
        return None
    if not golden.witness or not golden.rival:
        return None
    settings = settings_for(spec.case, spec.tolerance, checker.blobs, golden)
    settings = replace(settings, measurements=checker.evidence_for(spec).measurements)
    differences = compare(result.outcome.outputs, golden.witness.outputs, settings).differences
    return golden.witness if differences else golden.rival


class Explainer:
    """Runs the steps of `explain` on a steady fault. Each step adds to the explanation."""

    def __init__(
        self, prober: Prober, first: Result, explanation: Explanation, budget: Budget, bundle: Path
    ) -> None:
        self._prober = prober
        self._checker = prober.checker
        self._first = first
        self._cell = first.cell
        self._explanation = explanation
        self._budget = budget
        self._bundle = bundle

    def search(self, good: Cell | None, others: Sequence[Cell], steps: Collection[str]) -> Explanation:
        model = self._prober.spec.case.model
        if model.is_ort_file and model.nodes:
            self._note(_OF_AN_ORT_FILE)
        elif model.is_ort_file:
            self._note(_OF_A_CLOSED_ORT_FILE)
            steps = [step for step in steps if step != "reduce"]
        if good:
            self._require_clear(good)
        elif trusted := self._cell_where_the_files_differ():
            self._search_models(trusted, steps)
            return self._explanation
        self._search_cells(good, others, steps)
        return self._explanation

    def try_session_options(self, steps: Collection[str]) -> Explanation:
        """Add whether other threads or another memory pattern cure the fault, which may be flaky."""
        if "platforms" in steps or "optimizer" in steps:
            with self._step("Trying other session options", share=0.4):
                summary, cures = session_axes.find_cures(self._prober, self._cell, self._explanation.flaky)
                self._explanation = replace(self._explanation, session=summary, workarounds=cures)
        return self._explanation

    def bundle(self, reduced: Reduced, good: Cell) -> Explanation:
        """Add the bundle of a case that is reduced already."""
        self._explanation = replace(self._explanation, good=str(good))
        self._write_bundle(reduced, good)
        return self._explanation

    def _search_cells(self, good: Cell | None, others: Sequence[Cell], steps: Collection[str]) -> None:
        """Explain a fault of the runtime."""
        prober = self._prober
        cell = self._cell
        if "releases" in steps:
            with self._step("Searching the releases", share=0.5):
                bisection = bisect(prober, history_of(prober, cell), bad=cell)
                self._explanation = replace(self._explanation, bisection=bisection)
        if "platforms" in steps:
            with self._step("Trying other platforms", share=0.4):
                platforms = axes.compare_platforms(prober, cell, others)
                self._explanation = replace(self._explanation, platforms=platforms)
        if "optimizer" in steps:
            with self._step("Searching the optimizers", share=0.5):
                optimisation = optimizers.find_optimizers(prober, cell)
                self._explanation = replace(self._explanation, optimisation=optimisation)
        self.try_session_options(steps)
        if "reduce" in steps:
            with self._step("Reducing the model", share=1):
                self._reduce(
                    good or good_cells.find(prober, self._first, others, self._explanation.bisection)
                )
        prober.budget = self._budget
        proven = workarounds.proven(prober, cell, self._explanation)
        self._explanation = replace(self._explanation, workarounds=(*self._explanation.workarounds, *proven))

    def _search_models(self, trusted: Cell, steps: Collection[str]) -> None:
        """Explain a difference between the model and the model file that serves as its golden."""
        self._explanation = replace(self._explanation, good=self._prober.spec.golden.path)
        self._note(f"The two files differ on {trusted} too, so they were compared node by node.")
        if "reduce" in steps:
            with self._step("Finding where the two models part", share=1):
                from onnx_matrix.diagnosis.inside.pairs import locate_inside  # only a pair needs it

                def locate(prober: Prober) -> Reduced | None:
                    reduced = model_pairs.locate(prober, self._cell, trusted)
                    return locate_inside(prober, self._cell, trusted, reduced) if reduced else None

                self._write_bundle(self._reduced(locate, trusted, is_pair=True), trusted)

    @contextlib.contextmanager
    def _step(self, title: str, share: float) -> Iterator[None]:
        """Give a step its share of the time that is left, and note it if that runs out."""
        self._checker.progress.say(title)
        self._prober.budget = self._budget.share(share)
        try:
            yield
        except OutOfTime:
            self._note(f"The time budget ended while {title.lower()}; --budget sets a longer one.")

    def _note(self, sentence: str) -> None:
        self._explanation = replace(self._explanation, notes=(*self._explanation.notes, sentence))

    def _require_clear(self, good: Cell) -> None:
        if not self._prober.is_clear(good, self._cell):
            result = self._prober.seen[good]
            raise UsageError(
                f"--good {good} does not pass ({result.status}): {result.verdict.detail}",
                "Name another cell, or leave --good out.",
            )

    def _cell_where_the_files_differ(self) -> Cell | None:
        """Return the cell that gave the golden model's outputs, if this model differs even there."""
        golden = self._prober.golden
        if not golden.model or not golden.witness or not self._first.verdict.differences:
            return None
        for cell in (self._checker.catalogue.cell(UNOPTIMISED), golden.witness.cell):
            answer = self._prober.ask(cell) if cell else "skipped"
            if answer != "skipped":
                return cell if answer == "bad" else None
        return None

    def _reduce(self, good: Cell | None) -> None:
        if good:
            self._explanation = replace(self._explanation, good=str(good))
            verdict = self._prober.seen[good].verdict
            if verdict.status != "pass":
                self._note(f"{good} does not have this fault, but is {verdict.status}. {verdict.detail}")
        elif self._first.status not in ("error", "crash"):
            self._note(
                "No cell that was tried passes, so nothing was reduced. Check the golden, or use --good."
            )
            return
        optimisation = self._explanation.optimisation
        cured = None
        if optimisation and optimisation.optimizers:
            cured = optimizers.without(self._cell, optimisation.optimizers)
        reduced = self._reduced(lambda prober: reduction.reduce(prober, self._cell, good, cured), good)
        self._write_bundle(reduced, good)

    def _reduced(
        self, reduce: Callable[[Prober], Reduced | None], good: Cell | None, is_pair: bool = False
    ) -> Reduced | None:
        """Return what `reduce` makes of the case, or of a step of it if it is a rollout."""
        if not self._prober.spec.case.has_steps:
            return reduce(self._prober)
        from onnx_matrix.diagnosis import rollouts

        return rollouts.reduce(self._prober, self._cell, good, reduce, is_pair)

    def _write_bundle(self, reduced: Reduced | None, good: Cell | None) -> None:
        if reduced is None and good is None:
            self._note("The failure does not show in a submodel of all the nodes, so nothing was reduced.")
            return
        if reduced is None:
            against = self._explanation.good
            self._note(f"No difference shows against {against} itself, so nothing was reduced.")
            return
        if self._first.verdict.reason == Reason.METRIC:
            self._note(
                "Your metric fits only the whole model, so the reduced case and repro.py compare values."
            )
        folder = self._bundle
        case = contents.write_case(reduced, folder, self._checker.blobs)
        (result,) = self._checker.check([CaseSpec(case)], [self._cell])
        if case.has_steps:
            self._note(
                "No single step shows the fault, so the reduced case is a rollout of "
                f"{len(case.data_sets):,} steps, and repro.py carries the state."
            )
        elif len(case.data_sets) > 1:
            self._note(issue.order_of_runs(len(case.data_sets)))
        is_pair = reduced.golden is not None
        if not is_pair:
            self._explanation = replace(
                self._explanation, doubts=doubts.about(case, result, self._prober, good)
            )
        elif self._first.status in FAILING and result.status != self._first.status:
            self._note(f"On its own the reduced case is {result.status}. {result.verdict.detail}")
        contents.write_requirements(result, folder)
        doubt = contents.write_and_check_script(case, result, good, is_pair, folder, self._checker)
        if doubt:
            self._note(doubt)
        self._explanation = replace(
            self._explanation,
            reduction=self._summary_of(reduced, case),
            bundle=str(folder),
            reproduces=not doubt,
        )
        issue.write(self._explanation, result, folder, is_pair, self._first.verdict.reason)

    def _summary_of(self, reduced: Reduced, case: Case) -> Reduction:
        """Return the record of a reduction, whose case has been written into the bundle."""
        return Reduction(
            case=str(self._bundle),
            nodes=reduced.nodes,
            inputs=_describe(case.data_sets[-1].inputs),
            outputs=_describe(case.data_sets[-1].expected or {}),
            original_nodes=reduced.original_nodes or self._prober.spec.case.model.nodes,
            probes=reduced.probes,
            minimal=reduced.minimal,
            hidden_by_exposing=reduced.hidden_by_exposing,
            golden_nodes=reduced.golden_nodes,
            inner_nodes=reduced.inner_nodes,
        )


def _describe(values: Values) -> dict[str, str]:
    return {name: value.describe() for name, value in values.items()}
