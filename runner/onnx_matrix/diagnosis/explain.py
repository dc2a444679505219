"""From one failing cell to its releases, platforms, optimizer, nodes, workaround and bug report."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage, versions
from onnx_matrix.cell import Cell
from onnx_matrix.collector import CaseSpec, Result
from onnx_matrix.collector.checker import Checker
from onnx_matrix.diagnosis import axes, model_pairs, optimizers, reduction, workarounds
from onnx_matrix.diagnosis.bisection import bisect
from onnx_matrix.diagnosis.budget import Budget, OutOfTime
from onnx_matrix.diagnosis.bundle import contents, issue
from onnx_matrix.diagnosis.findings import DEFAULT_BUDGET, EXPLANATION, STEPS, Explanation, Reduction
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.errors import UsageError
from onnx_matrix.evidence.runner import REFERENCE, UNOPTIMISED
from onnx_matrix.judging import FAILING
from onnx_matrix.judging.comparison import compare
from onnx_matrix.judging.judge import settings_for

_REPEATS = 2


def explain(
    checker: Checker,
    spec: CaseSpec,
    cell: Cell,
    *,
    good: Cell | None = None,
    others: Sequence[Cell] = (),
    steps: Collection[str] = STEPS,
    budget: float = DEFAULT_BUDGET,
    repeat: int = 1,
    folder: Path,
) -> Explanation:
    """`others` are the matrix's cells, whose platforms are tried too. Writes into `folder`."""
    prober = Prober(checker, spec)
    first = prober.results([cell])[0]
    with _taking_a_side(prober, first) as source:
        explaining = _Explaining(prober, first, Budget.of(budget), max(_REPEATS, repeat - 1))
        if source:
            explaining.note(
                f"The golden is disputed, and this takes {source} as right. "
                f"If that is the one at fault, {cell} is not."
            )
        found = explaining.run(good, others, steps, folder / "bundle")
    found = replace(found, case_notes=spec.case.notes)
    storage.save(folder / EXPLANATION, found)
    return found


@contextlib.contextmanager
def _taking_a_side(prober: Prober, first: Result) -> Iterator[str]:
    """In a dispute, hold every cell against the source that this one differs from, and give its name."""
    checker, spec = prober.checker, prober.spec
    evidence = checker.evidence_for(spec)
    golden = evidence.golden
    prober.doubts_count = first.status == "inconclusive"
    if not (prober.doubts_count and golden.witness and golden.rival and first.outcome.state == "ok"):
        yield ""
        return
    settings = settings_for(spec.case, spec.tolerance, checker.blobs, golden)
    differs = compare(first.outcome.outputs, golden.witness.outputs, settings).differences
    source = golden.witness if differs else golden.rival
    checker.evidence[spec.case.name] = replace(evidence, golden=replace(golden, witness=source, rival=None))
    try:
        yield source.label if first.verdict.reason == "golden-disputed" else ""
    finally:
        checker.evidence[spec.case.name] = evidence


class _Explaining:
    def __init__(self, prober: Prober, first: Result, budget: Budget, repeats: int) -> None:
        self._prober, self._first, self._budget, self._repeats = prober, first, budget, repeats
        self._checker, self._cell = prober.checker, first.cell
        self._found = Explanation(first.case, str(first.cell), first.status, first.verdict.detail)

    def note(self, sentence: str) -> None:
        self._found = replace(self._found, notes=(*self._found.notes, sentence))

    @contextlib.contextmanager
    def _step(self, doing: str, share: float) -> Iterator[None]:
        self._checker.progress.say(doing)
        self._prober.budget = self._budget.share(share)
        try:
            yield
        except OutOfTime:
            self.note(
                f"The time budget ended while {doing[0].lower()}{doing[1:]}; --budget sets a longer one."
            )

    def run(
        self, good: Cell | None, others: Sequence[Cell], steps: Collection[str], folder: Path
    ) -> Explanation:
        prober, cell = self._prober, self._cell
        if not self._is_real():
            return self._found
        if good and not prober.is_clear(good, cell):
            result = prober.seen[good]
            raise UsageError(
                f"--good {good} does not pass ({result.status}): {result.verdict.detail}",
                "Name another cell, or leave --good out.",
            )
        if good is None and (trusted := self._fault_of_the_file()):
            self._found = replace(self._found, good=prober.spec.golden.path)
            self.note(f"The two files differ on {trusted} too, so they were compared node by node.")
            if "reduce" in steps:
                with self._step("Finding where the two models part", 1):
                    self._bundle(model_pairs.locate(prober, cell, trusted), trusted, folder)
            return self._found
        if "releases" in steps:
            with self._step("Searching the releases", 0.5):
                self._found = replace(self._found, bisection=bisect(prober, self._history(), bad=cell))
        if "platforms" in steps:
            with self._step("Trying other platforms", 0.4):
                self._found = replace(self._found, platforms=axes.compare_platforms(prober, cell, others))
        if "optimizer" in steps:
            with self._step("Searching the optimizers", 0.5):
                self._found = replace(self._found, optimisation=optimizers.find_optimizers(prober, cell))
        if "reduce" in steps:
            with self._step("Reducing the model", 1):
                self._reduce(good or self._find_good(others), folder)
        prober.budget = self._budget
        return replace(self._found, workarounds=workarounds.proven(prober, cell, self._found))

    def _is_real(self) -> bool:
        prober, first = self._prober, self._first
        if first.status in ("unavailable", "unsupported"):
            return False
        if first.is_golden:
            said = f"{self._cell} is itself the golden, so nothing was compared. Name another with --golden."
            self._found = replace(self._found, status="inconclusive", detail=said)
            return False
        # A hang is not worth waiting for twice more.
        repeats = [
            prober.again([self._cell])[0] for _ in range(1 if first.status == "timeout" else self._repeats)
        ]
        if missed := [result for result in repeats if result.status == "unavailable"]:
            self.note(f"It could not be run again, so nothing was searched. {missed[0].verdict.detail}")
            return False
        runs = [first, *repeats]
        bad = [result for result in runs if prober.answer(result) == "bad"]
        if 0 < len(bad) < len(runs):
            said = f"Flaky: it failed in {len(bad)} of {len(runs)} runs, so a search would mislead."
            self._found = replace(
                self._found, status=bad[0].status, detail=bad[0].verdict.detail, repeats=said, flaky=True
            )
            return False
        same = all(
            (r.outcome.state, r.outcome.outputs) == (first.outcome.state, first.outcome.outputs)
            for r in repeats
        )
        states = list(dict.fromkeys(result.outcome.state for result in runs))
        how = "The same" if same else "The same status, with other values,"
        if len(states) > 1:
            how = f"It fails in changing ways ({', '.join(dict.fromkeys(r.status for r in runs))})"
        self._found = replace(self._found, repeats=f"{how} in {len(runs)} runs, each a new process.")
        return bool(bad)

    def _fault_of_the_file(self) -> Cell | None:
        """The cell that gave the golden model's outputs, if this model differs even there."""
        golden = self._checker.evidence_for(self._prober.spec).golden
        if not golden.model or not golden.witness or not self._first.verdict.differences:
            return None
        for cell in (self._checker.catalogue.cell(UNOPTIMISED), golden.witness.cell):
            if cell and (answer := self._prober.ask(cell)) != "skipped":
                return cell if answer == "bad" else None
        return None

    def _history(self) -> list[Cell]:
        """Every release, and the cell itself if it is a build, a pre-release or yanked."""
        cells = self._checker.catalogue.history(self._cell)
        return cells if self._cell in cells else versions.oldest_first([*cells, self._cell])

    def _find_good(self, others: Sequence[Cell]) -> Cell | None:
        """The nearest cell that passes: the less differs, the less a part can fail for another reason."""
        prober, cell = self._prober, self._cell

        def candidates() -> Iterator[Cell]:
            yield from optimizers.lower_levels(cell)[:1]
            bisection = self._found.bisection
            if bisection is None:
                history = self._history()
                ready = [
                    other for other in history if other != cell and self._checker.runner.is_prepared(other)
                ]
                yield from sorted(
                    ready, key=lambda other: abs(history.index(other) - history.index(cell) - 0.1)
                )[:4]
                bisection = bisect(prober, history, bad=cell)
            edges = (
                version for window in bisection.windows for version in (window.first_fixed, window.last_good)
            )
            yield from (cell.at(version) for version in edges if version)
            yield from axes.elsewhere(prober, cell, others)[0]
            witness = self._checker.evidence_for(prober.spec).golden.witness
            yield from [witness.cell] if witness and witness.cell else []
            yield from map(self._checker.catalogue.cell, (UNOPTIMISED, REFERENCE))

        return next((other for other in candidates() if prober.is_clear(other, cell)), None)

    def _reduce(self, good: Cell | None, folder: Path) -> None:
        if good is None:
            self.note(
                "No cell that was tried passes, so nothing was reduced. Check the golden, or use --good."
            )
            return
        self._found = replace(self._found, good=str(good))
        if (verdict := self._prober.seen[good].verdict).status != "pass":
            self.note(f"{good} does not have this fault, but is {verdict.status}. {verdict.detail}")
        names = self._found.optimisation.optimizers if self._found.optimisation else ()
        cured = optimizers.without(self._cell, names) if names else None
        self._bundle(reduction.reduce(self._prober, self._cell, good, cured), good, folder)

    def _bundle(self, reduced: reduction.Reduced | None, good: Cell, folder: Path) -> None:
        if reduced is None:
            self.note(f"No difference shows against {self._found.good} itself, so nothing was reduced.")
            return
        case = contents.write_case(reduced, folder, self._checker)
        data = case.data_sets[0]
        inputs, outputs = (
            {name: value.describe() for name, value in side.items()}
            for side in (data.inputs, data.expected or {})
        )
        whole = self._prober.spec.case.model.nodes
        reduction = Reduction(
            str(folder),
            reduced.nodes,
            inputs,
            outputs,
            whole,
            reduced.probes,
            reduced.minimal,
            reduced.hidden_by_exposing,
            reduced.golden_nodes,
        )
        # Evidence is kept by case name, and the reduced case must not be judged by the whole one's golden.
        result = self._checker.check(
            [CaseSpec(replace(case, name=f"reduced {case.model.digest} {storage.digest(data)}"))],
            [self._cell],
        )[0]
        if self._first.status in FAILING and result.status != self._first.status:
            self.note(f"On its own the reduced case is {result.status}. {result.verdict.detail}")
        pair = reduced.golden is not None
        contents.write_requirements(result, folder)
        if doubt := contents.write_and_check_script(case, result, good, pair, folder, self._checker):
            self.note(doubt)
        self._found = replace(self._found, reduction=reduction, bundle=str(folder), reproduces=not doubt)
        issue.write(self._found, result, folder, pair, self._first.verdict.reason)
